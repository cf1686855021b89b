// Relaycast's SDK as an operator, an agent, an observer, and the handler of custom actions.
import assert from 'node:assert/strict';
import { baseUrl, done, kill, load, recorder, workspaceKey } from './common.mjs';

const { RelayCast, NodeProviderClient } = await load('@relaycast/sdk');

async function listen(client) {
  const heard = recorder();
  client.connect();
  client.on.any(heard.add);
  await heard.find((e) => e.type === 'open');
  return heard;
}

// A new workspace is its own: it has none of this test's nodes, until a provider joins it.
const created = await RelayCast.createWorkspace('demo', { baseUrl });
const demo = new RelayCast({ apiKey: created.apiKey, baseUrl });
assert.equal((await demo.workspace.info()).id, created.workspaceId);
assert.deepEqual(await demo.nodes.list(), []);
const node = await demo.nodes.create({ name: 'tools' });
const provider = new NodeProviderClient({
  baseUrl, nodeToken: node.token, nodeId: node.id, nodeName: node.name, provider: { name: 'tools' },
  capabilities: { double: ({ n }) => ({ n: 2 * n }) },
});
provider.serve();
await provider.whenRegistered();
const asker = demo.as((await demo.agents.register({ name: 'asker' })).token);
const toAsker = await listen(asker);
await asker.actions.invoke('double', { n: 21 });
assert.deepEqual((await toAsker.find((e) => e.type === 'action.completed')).output, { n: 42 });

const relay = new RelayCast({ apiKey: workspaceKey, baseUrl });
const first = await relay.registerOrRotate({ name: 'boss' });
const second = await relay.registerOrRotate({ name: 'boss' });
assert.equal(second.id, first.id);
await assert.rejects(relay.agents.me(first.token), { rawCode: 'agent_token_invalid' });
const boss = relay.as(second.token);
const toBoss = await listen(boss);
const observer = await relay.observerTokens.create({ name: 'watch', scopes: ['stream:read', 'activity:read'] });
const toObserver = await listen(new RelayCast({ apiKey: observer.token, baseUrl }));

const { invocationId } = await boss.actions.invoke('spawn', { name: 'w1', cli: 'codex', task: 'work' });
for (const heard of [toBoss, toObserver]) {
  const outcome = await heard.find((e) => e.type === 'action.completed' && e.invocationId === invocationId);
  assert.equal(outcome.output.confirmed, true);
}
assert.equal((await boss.actions.getInvocation('spawn', invocationId)).status, 'completed');
assert.deepEqual((await relay.nodes.list()).map((n) => n.name), ['box']);
assert.deepEqual((await relay.agents.presence()).map((a) => `${a.agentName} ${a.status}`), ['boss online', 'w1 online']);

kill('w1');
for (const heard of [toBoss, toObserver]) {
  const exit = await heard.find((e) => e.type === 'agent.exited');
  assert.deepEqual([exit.agentName, exit.invocationId, exit.reason, exit.signal], ['w1', invocationId, 'crashed', 'SIGKILL']);
}

const spawn = await relay.agents.spawn({ name: 'w2', cli: 'codex', task: 'work' });
await toObserver.find((e) => e.type === 'action.completed' && e.invocationId === spawn.invocationId);
await relay.agents.release({ name: 'w2', reason: 'done' });
assert.equal((await toObserver.find((e) => e.type === 'agent.exited' && e.agentName === 'w2')).reason, 'released');

const helper = relay.as((await relay.agents.register({ name: 'helper' })).token);
const toHelper = await listen(helper);
await relay.actions.register({ name: 'review', description: 'Reviews a change', handlerAgent: 'helper' });
const review = await boss.actions.invoke('review', { change: 7 });
const asked = await toHelper.find((e) => e.type === 'action.invoked');
assert.deepEqual([asked.invocationId, asked.callerName, asked.input], [review.invocationId, 'boss', { change: 7 }]);
await helper.actions.completeInvocation('review', asked.invocationId, { output: { verdict: 'good' } });
assert.deepEqual((await toBoss.find((e) => e.invocationId === review.invocationId)).output, { verdict: 'good' });

await helper.dm('boss', 'hello');
const { message } = await toBoss.find((e) => e.type === 'dm.received');
assert.deepEqual([message.agentName, message.text], ['helper', 'hello']);
await assert.rejects(boss.send('general', 'hello'), { rawCode: 'not_supported' });

await boss.actions.invoke('review', {});
await relay.agents.delete('helper');
assert.match((await toBoss.find((e) => e.type === 'action.failed')).error, /^handler_lost/);
assert.equal(toBoss.seen.filter((e) => e.type === 'agent.exited').length, 1);
done();
