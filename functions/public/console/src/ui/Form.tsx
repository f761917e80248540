import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Outcome, Progress, Task, type Work } from "./action";
import { Notice } from "./states";

export interface FormProps {
  /** What a toast calls the action, if the form closes before it has ended. */
  title: string;
  /** What the button says. */
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** Does the work. If it throws, the form says why and keeps what was typed. */
  submit: (form: HTMLFormElement, task: Task) => ReturnType<Work>;
  children?: ComponentChildren;
}

/** `close` gives the form a Close button, and is also called when its work has succeeded. */
export function Form({ title, verb, danger, disabled, submit, children, close }: FormProps & { close?: () => void }) {
  const [task, setTask] = useState<Task>();
  const outcome = task?.outcome.value;
  const busy = task !== undefined && !outcome;

  // When the form goes away, a toast takes over the task that it is waiting for.
  const awaited = useRef<Task | undefined>(undefined);
  useLayoutEffect(
    () => () => {
      awaited.current?.toast();
      awaited.current = undefined;
    },
    [],
  );

  // In a form that scrolls, the reason for a failure would be out of sight.
  const actions = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (outcome?.failed) actions.current?.scrollIntoView({ block: "nearest" });
  }, [outcome]);

  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    if (awaited.current || disabled) return;
    const task = new Task(title.replace(/\?$/, ""));
    awaited.current = task;
    setTask(task);
    void task.run(() => submit(event.target as HTMLFormElement, task), finish);
  }

  function finish({ message, failed, next }: Outcome) {
    const task = awaited.current;
    awaited.current = undefined;
    if (!task || failed) return;
    task.outcome.value = { message }; // The next step is taken now, so the toast must not offer it.
    task.toast();
    close?.();
    next?.run();
  }

  return (
    <form
      class="form"
      onSubmit={onSubmit}
      onKeyDown={(e) => e.key === "Enter" && (e.ctrlKey || e.metaKey) && e.currentTarget.requestSubmit()}
    >
      {children}
      {busy && <Progress of={task} />}
      {outcome?.failed && <Notice tone="bad">{outcome.message}</Notice>}
      <div ref={actions} class="actions">
        {close && (
          <button type="button" onClick={close}>
            Close
          </button>
        )}
        {/* A button that is really disabled would lose the focus. */}
        <button type="submit" class={danger ? "danger" : "primary"} aria-disabled={disabled || busy} aria-busy={busy}>
          {verb}
        </button>
      </div>
    </form>
  );
}
