"""The child's end of `worker`."""

import pickle
import traceback
from typing import Any

from aporia.ide.jobs import Context, JobCancelled, JobError
from aporia.workers.children import claim_standard_streams, listen


def main() -> None:
    requests, answers = claim_standard_streams()
    inbox = listen(requests)

    def send(kind: str, value: Any) -> None:
        answers.write(pickle.dumps((kind, value)))
        answers.flush()

    while True:
        work, cancelled = inbox.get()
        try:
            send("result", pickle.loads(work)(Context(cancelled, lambda progress: send("progress", progress))))
        except JobError as error:
            send("error", error)
        except Exception as error:
            cause = JobError(f"internal error: {type(error).__name__}: {error}")
            cause.add_note(traceback.format_exc())
            send("error", JobCancelled() if cancelled.is_set() else cause)


if __name__ == "__main__":
    main()
