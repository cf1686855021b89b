/**
 * The options of a test that needs the server and node that e2e/typescript starts. The node
 * has the harnesses `sh`, and `parrot`, which repeats each prompt and first asks if that says "ask".
 */
export const live = {
  skip: !process.env.MUSTER_BIN && "it needs a real server: run go test ./e2e/typescript",
  timeout: 180_000,
};

/** The spawn of a shell script. */
export const script = (text: string) => ({ harness: "sh", args: ["-c", text] });
