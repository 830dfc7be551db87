export { type Client, createClient, type DispatchOptions } from './client.js';
