// Keeps a synth from ending for as long as the test wants.
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

if (existsSync('hold.log')) writeFileSync('held.log', '');
while (existsSync('hold.log')) await setTimeout(20);
