import { upload } from "../api/blobs";
import { messageOf } from "../api/client";
import { commaList } from "../text/format";
import type { Task } from "../ui/action";
import { typedIn } from "../ui/Field";

/**
 * Uploads the inputs of the job in a form's `JobFields`. It returns the body of a request that has
 * the job and its options, and also the members of `own`.
 */
export async function jobRequest<Own extends object, OwnOfJob extends object>(
  tenant: string,
  form: HTMLFormElement,
  task: Task,
  { job: ownOfJob, ...own }: Own & { job: OwnOfJob },
) {
  const typed = typedIn(form);
  const chosen = (form.elements.namedItem("files") as HTMLInputElement).files ?? [];
  const files = [...chosen].map((file, i) => ({ name: typed(`input-${i}`), file }));
  if (new Set(files.map(({ name }) => name)).size < files.length) throw new Error("Two inputs have the same name.");
  const labels = commaList(typed("labels"));
  const inputs: [string, { blob: string }][] = [];
  for (const { name, file } of files) inputs.push([name, { blob: await upload(tenant, file, task) }]);
  task.stopper.signal.throwIfAborted();

  const job = {
    ...ownOfJob,
    type: typed("type") || undefined,
    target_id: typed("target"),
    executor: typed("executor"),
    labels: labels.length > 0 ? labels : undefined,
    inputs: inputs.length > 0 ? Object.fromEntries(inputs) : undefined,
  };
  const body = {
    ...own,
    priority: Number(typed("priority")),
    max_attempts: Number(typed("attempts")) || undefined,
    concurrency_key: typed("key") || undefined,
    job,
  };
  // The job comes last, and the further fields go into it as they were typed, so that no number is rounded.
  const json = `${JSON.stringify(body).slice(0, -"}}".length)}${furtherMembers(typed("further"), body)}}}`;
  return { body, bodySerializer: () => json };
}

/** Returns the members of a JSON object, after a comma, if none is in the request's job or belongs beside it. */
function furtherMembers(json: string, { job, ...options }: { job: object }): string {
  if (!json) return "";
  let names: string[];
  try {
    if (!json.startsWith("{")) throw new Error("they must start with {");
    names = Object.keys(JSON.parse(json));
  } catch (error) {
    throw new Error(`The further fields are not a JSON object: ${messageOf(error)}`);
  }
  const twice = Object.entries(job).find(([name, value]) => value !== undefined && names.includes(name));
  if (twice) throw new Error(`The form sets ${twice[0]}; take it out of the further fields.`);
  const misplaced = names.find((name) => name === "run_at" || Object.hasOwn(options, name));
  if (misplaced) throw new Error(`${misplaced} has no effect inside a job; take it out of the further fields.`);
  return names.length > 0 ? `,${json.slice(1, -1)}` : "";
}
