// The factory's client lists, spawns and releases, and hears of each exit once, from its socket alone.
import assert from 'node:assert/strict';
import { baseUrl, done, kill, load, recorder, workspaceKey } from './common.mjs';

const { RelayFleetClient } = await load('@agent-relay/factory');

let requests = 0;
const counted = (...args) => (requests++, fetch(...args));
const fleet = new RelayFleetClient({ baseUrl, workspaceKey, pollIntervalMs: 50, fetch: counted });
const exits = recorder();
fleet.onAgentExit((name, reason) => exits.add({ name, reason }));

assert.deepEqual((await fleet.roster()).nodes, [{ name: 'box', capabilities: ['spawn:codex'], live: true }]);

const names = ['released', 'killed', 'last'];
const spawned = await Promise.all(names.map((name) => fleet.spawn({ name, capability: 'spawn:codex', task: 'work', channel: 'factory' })));
assert.deepEqual(spawned.map((agent) => agent.name), names);
const roster = (await fleet.roster()).agents.map((agent) => agent.name);
assert.ok(names.every((name) => roster.includes(name)), roster.join());

await fleet.release('released', 'done');
await exits.find((exit) => exit.name === 'released');

const before = requests;
kill('killed');
await exits.find((exit) => exit.name === 'killed');
assert.equal(requests, before, 'it polled');

// Frames keep their order, so a second report of either would come before this.
await fleet.release('last');
await exits.find((exit) => exit.name === 'last');
assert.deepEqual(exits.seen.map((exit) => exit.name), names);
assert.equal(exits.seen[0].reason, 'released');
assert.match(exits.seen[1].reason, /^(crashed|missing_from_inventory)$/);
done();
