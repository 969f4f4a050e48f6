/** Fails a run in which a test did not run: CI has every program, so a skip there hides a fault. */
export default class NoSkipsReporter {
  #skipped = [];

  onTestResult(_, { testResults }) {
    for (const { status, fullName } of testResults) {
      if (status !== 'passed' && status !== 'failed') this.#skipped.push(fullName);
    }
  }

  onRunComplete() {
    if (this.#skipped.length === 0) return;
    console.error(['With CI=true, no test may be skipped:', ...this.#skipped].join('\n  '));
  }

  getLastError() {
    return this.#skipped.length > 0 ? new Error('Tests were skipped') : undefined;
  }
}
