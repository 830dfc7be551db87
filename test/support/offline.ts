import { goOffline } from '../../lib/local/offline.js';

goOffline();
