/** Fails a run in which a test did not run: CI has every program, so a skip there hides a fault. */
export default class NoSkipsReporter {
  #skipped = [];
  #isFiltered;

  constructor({ testNamePattern }) {
    this.#isFiltered = Boolean(testNamePattern);
  }

  onTestResult(_, { testResults }) {
    if (this.#isFiltered) return; // Jest reports what `-t` leaves out as skipped too.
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
