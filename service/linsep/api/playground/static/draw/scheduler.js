// Coalesces the requests that a drag generates.

// Aborting a request makes the service restart a worker, so a request younger than this is allowed to finish.
const ABORT_TIMEOUT_MS = 1500;

/**
 * Creates a scheduler that runs one `fetchResult(input, signal)` at a time, and queues only the most recent input.
 * A request that exceeds ABORT_TIMEOUT_MS is aborted once an input is queued.
 * `onResult` receives the input merged with its result, or with { problem } on failure.
 */
export function createScheduler(fetchResult, onResult) {
  let activeRequest = null;
  let queuedInput = null;

  async function runQueuedInput() {
    const input = queuedInput;
    const request = { controller: new AbortController(), isTimedOut: false, isDiscarded: false };
    activeRequest = request;
    queuedInput = null;
    setTimeout(() => {
      request.isTimedOut = true;
      if (activeRequest === request) processQueue();
    }, ABORT_TIMEOUT_MS);
    const result = await fetchResult(input, request.controller.signal).catch((problem) => ({ problem }));
    if (activeRequest !== request) return;
    activeRequest = null;
    if (!request.isDiscarded) onResult({ ...input, ...result });
    processQueue();
  }

  function processQueue() {
    if (!queuedInput) return;
    if (activeRequest && !activeRequest.isTimedOut) return;
    activeRequest?.controller.abort();
    runQueuedInput();
  }

  return {
    enqueueInput(input) {
      queuedInput = input;
      processQueue();
    },
    /** Drops the queued input, and ignores the result of the active request. */
    discardPending() {
      if (activeRequest) activeRequest.isDiscarded = true;
      queuedInput = null;
    },
  };
}
