// What the page's engine rejects with, whether that is a server or a model in the browser.
class Failure extends Error {
  /** `cause` is "unreachable" or "key" if the call may succeed later as it is, and else "refused". */
  constructor(message, cause) {
    super(message, { cause });
  }
}
