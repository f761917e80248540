import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { maxUploadBytes } from "../api/blobs";
import { bytes } from "../text/format";
import { atMostBytes, type Check, Field } from "../ui/Field";

const checkExecutor: Check = (name) => (/[A-Z\s]/.test(name) ? "Use no capitals or spaces." : atMostBytes(64)(name));

/** The service takes any name, but a runner refuses one that cannot be a file in inputs/. */
const checkInputName: Check = (name) =>
  /^-|^\.\.?$|[/\\\p{Cc}]/u.test(name)
    ? "Give a file's name: with no slash, and not starting with a dash."
    : atMostBytes(255)(name);

interface JobFieldsProps {
  /** The form's own fields, which follow the job's main ones. */
  children?: ComponentChildren;
  /** One of its own that belongs under "More options". */
  option?: ComponentChildren;
}

/** The fields of a form that describe a job and its options. `jobRequest` reads them. */
export function JobFields({ children, option }: JobFieldsProps) {
  const [files, setFiles] = useState<File[]>([]);
  return (
    <>
      <div class="pairs">
        <Field name="Target" check={atMostBytes(512)}>
          <input name="target" required placeholder="shop" />
        </Field>
        <Field name="Type" check={atMostBytes(512)}>
          <input name="type" placeholder="gosec" />
        </Field>
        <Field name="Executor" check={checkExecutor}>
          <input name="executor" required defaultValue="shell" />
        </Field>
        <Field name="Labels">
          <input name="labels" placeholder="site=berlin, kvm" />
        </Field>
      </div>
      {children}
      <Field name="Input files" hint={`Up to ${bytes(maxUploadBytes)} each. The runner finds them in inputs/.`}>
        <input name="files" type="file" multiple onChange={(e) => setFiles([...(e.currentTarget.files ?? [])])} />
      </Field>
      {files.map((file, i) => (
        <Field key={file} name={`Name of the input ${file.name} (${bytes(file.size)})`} check={checkInputName}>
          <input name={`input-${i}`} required defaultValue={files.length === 1 ? "source" : file.name} />
        </Field>
      ))}
      <details>
        <summary>More options</summary>
        <div class="pairs">
          <Field name="Priority">
            <input name="priority" type="number" min={-100} max={100} placeholder="0" />
          </Field>
          <Field name="Attempts">
            <input name="attempts" type="number" min={1} max={100} />
          </Field>
          {option}
          <Field name="Concurrency key" check={atMostBytes(512)}>
            <input name="key" />
          </Field>
        </div>
        <Field name="Further fields of the job, as JSON">
          <textarea name="further" class="mono" rows={3} placeholder='{"timeout_secs": 600}' />
        </Field>
      </details>
    </>
  );
}
