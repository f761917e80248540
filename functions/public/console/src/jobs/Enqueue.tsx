import { useState } from "preact/hooks";
import { TenantField } from "../admin/TenantField";
import { api, body } from "../api/client";
import { go, jobLink } from "../shell/place";
import type { Task } from "../ui/action";
import { FormDialog, openDialog } from "../ui/Dialog";
import { type Check, Field, lastDay, typedIn } from "../ui/Field";
import { Icon } from "../ui/Icon";
import { JobFields } from "./JobFields";
import { jobRequest } from "./request";

/** Without a tenant, the form asks for one. */
export function EnqueueButton({ tenant }: { tenant?: string }) {
  return (
    <button type="button" class="primary" onClick={() => openDialog(<Enqueue tenant={tenant} />)}>
      <Icon name="plus" /> Enqueue
    </button>
  );
}

const checkID: Check = (id) =>
  !/^[A-Za-z0-9][\w.:@-]{0,199}$/.test(id) &&
  "Use up to 200 letters, digits and . _ : @ -, starting with a letter or a digit.";

function Enqueue({ tenant }: { tenant?: string }) {
  const [suggestedID] = useState(() => `job-${Date.now().toString(36)}`);

  async function submit(form: HTMLFormElement, task: Task) {
    const typed = typedIn(form);
    const [tenant, id] = [typed("tenant"), typed("id")];
    const run_at = typed("run_at") ? new Date(typed("run_at")).toISOString() : undefined;
    const request = await jobRequest(tenant, form, task, { run_at, job: { id } });
    const { enqueued } = await body(api.POST("/tenants/{tenant}/jobs", { params: { path: { tenant } }, ...request }));
    return {
      message: enqueued ? `Enqueued ${id}` : `${id} was there already`,
      next: { label: "Open it", run: () => go(jobLink(tenant, id)) },
    };
  }

  const notBefore = (
    <Field name="Not before">
      <input name="run_at" type="datetime-local" max={`${lastDay}T23:59`} />
    </Field>
  );
  return (
    <FormDialog title="Enqueue a job" verb="Enqueue" submit={submit}>
      <JobFields option={notBefore}>
        <Field name="Job id" check={checkID}>
          <input name="id" required defaultValue={suggestedID} />
        </Field>
        <TenantField initial={tenant} />
      </JobFields>
    </FormDialog>
  );
}
