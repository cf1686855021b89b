import { readFileSync } from 'node:fs';

export const baseUrl = process.env.RELAYCAST_BASE_URL;
export const workspaceKey = process.env.RELAY_WORKSPACE_KEY;

export const load = (name) => import(`${process.env.MODULES}/${name}/dist/index.js`);

// kill ends the process of an agent of this test, which has written its pid.
export function kill(agent) {
  const pid = Number(readFileSync(`${process.env.HOME}/${agent}.pid`, 'utf8'));
  if (!(pid > 1)) throw new Error(`${agent} has the pid ${pid}`);
  process.kill(pid, 'SIGKILL');
}

// recorder keeps what it is given, and waits for what has yet to come.
export function recorder() {
  const seen = [];
  let wake = () => {};
  return {
    seen,
    add(item) {
      seen.push(item);
      wake();
    },
    async find(fits) {
      while (!seen.some(fits)) await new Promise((resolve) => (wake = resolve));
      return seen.find(fits);
    },
  };
}

export function done() {
  console.log('done');
  process.exit(0);
}
