const POLL_MS = 100;

/** Calls `then` once the work is found not to be busy. Returns the function that gives up waiting. */
export function whenIdle(isBusy: () => boolean, then: () => void): () => void {
  const timer = setInterval(() => {
    if (isBusy()) return;
    clearInterval(timer);
    then();
  }, POLL_MS).unref();
  return () => clearInterval(timer);
}
