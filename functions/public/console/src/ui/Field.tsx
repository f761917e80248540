import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { number } from "../text/format";

/** Returns what is wrong with a value, if anything is. */
export type Check = (value: string) => string | false | undefined;

interface FieldProps {
  name: string;
  hint?: string;
  /** A rule beyond those that the control's attributes state. It is not asked about an empty value. */
  check?: Check;
  children: ComponentChildren;
}

/** Labels the control inside it. While that holds a wrong value, the field says why and its form is not sent. */
export function Field({ name, hint, check, children }: FieldProps) {
  const field = useRef<HTMLDivElement>(null);
  const [problem, setProblem] = useState("");
  function validate() {
    const control = field.current?.querySelector<HTMLInputElement>("input, textarea");
    const value = control?.value.trim();
    const onlySpaces = control?.required && control.value && "Give more than spaces.";
    control?.setCustomValidity((value ? check?.(value) : onlySpaces) || "");
    setProblem((control?.value && control.validationMessage) || "");
  }
  useLayoutEffect(validate);
  return (
    <div ref={field} class="field" onInput={() => queueMicrotask(validate)}>
      {/* biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children. */}
      <label>
        <span>{name}</span>
        {children}
      </label>
      {(problem || hint) && <small class={problem ? "bad" : undefined}>{problem || hint}</small>}
    </div>
  );
}

/** What the browser offers in the input whose `list` is this id. */
export function Suggestions({ id, all }: { id: string; all: string[] }) {
  return (
    <datalist id={id}>
      {all.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}

/** The service counts a text's length in bytes of UTF-8, where a control's maxLength counts characters. */
export function atMostBytes(limit: number): Check {
  return (value) => {
    const { size } = new Blob([value]);
    return size > limit && `This is too long: it takes ${number(size)} bytes, and ${number(limit)} fit.`;
  };
}

/** Keeps its form from being sent until the user agrees. Another `agreement` must be agreed to anew. */
export function Question({ agreement, children }: { agreement: string; children: ComponentChildren }) {
  return (
    <div class="notice warn" role="alert">
      <div>
        {children}
        <label class="check">
          <input key={agreement} type="checkbox" required /> <b>{agreement}</b>
        </label>
      </div>
    </div>
  );
}

/** Returns a function that gives what a form's named control holds, without the spaces around it. */
export function typedIn(form: HTMLFormElement): (name: string) => string {
  const data = new FormData(form);
  return (name) => String(data.get(name) ?? "").trim();
}

/** The last day that a date input may hold. In every zone it ends in a year of four digits, as the API needs. */
export const lastDay = "9999-12-30";

/** Returns the time at which a date input's day ends in the user's zone, if one was chosen. */
export function endOfDay(date: string): string | undefined {
  return date ? new Date(`${date}T23:59:59`).toISOString() : undefined;
}

/** Returns a time's day in the user's zone, as a date input writes it. */
export function dayOf(time: string | number): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
