import { useState } from "preact/hooks";
import { api, body, bodyOrNull } from "../api/client";
import { JobFields } from "../jobs/JobFields";
import { jobRequest } from "../jobs/request";
import { go, scheduleLink } from "../shell/place";
import type { Task } from "../ui/action";
import { FormDialog, openDialog } from "../ui/Dialog";
import { type Check, Field, Question, Suggestions, typedIn } from "../ui/Field";
import { Icon } from "../ui/Icon";
import { paramsOf } from "./parts";

export function NewScheduleButton({ tenant }: { tenant: string }) {
  return (
    <button type="button" class="primary" onClick={() => openDialog(<NewSchedule tenant={tenant} />)}>
      <Icon name="plus" /> New schedule
    </button>
  );
}

const checkName: Check = (name) =>
  !/^[A-Za-z0-9][\w.-]{0,99}$/.test(name) &&
  "Use up to 100 letters, digits and . _ -, starting with a letter or a digit.";

function NewSchedule({ tenant }: { tenant: string }) {
  // A put replaces a schedule of the same name, so the form asks first.
  const [taken, setTaken] = useState("");

  async function askIfTaken(name: string) {
    if (name !== taken && (await bodyOrNull(api.GET("/tenants/{tenant}/schedules/{id}", paramsOf(tenant, name))))) {
      setTaken(name);
      throw new Error(`Nothing was saved, since the name ${name} is taken.`);
    }
  }

  async function submit(form: HTMLFormElement, task: Task) {
    const typed = typedIn(form);
    const name = typed("name");
    await askIfTaken(name);
    const request = await jobRequest(tenant, form, task, { cron: typed("cron"), time_zone: typed("zone"), job: {} });
    await askIfTaken(name); // Uploading the inputs may have taken minutes.
    await body(api.PUT("/tenants/{tenant}/schedules/{id}", { ...paramsOf(tenant, name), ...request }));
    return { message: `Saved ${name}`, next: { label: "Open it", run: () => go(scheduleLink(tenant, name)) } };
  }

  return (
    <FormDialog title="New schedule" verb="Save" submit={submit}>
      <Field name="Name" check={checkName}>
        <input name="name" required placeholder="nightly" onInput={() => setTaken("")} />
      </Field>
      <div class="pairs">
        <Field name="Cron" hint="Minute, hour, day, month and weekday.">
          <input name="cron" class="mono" required defaultValue="0 2 * * *" />
        </Field>
        <Field name="Time zone">
          <input name="zone" required list="zones" defaultValue={Intl.DateTimeFormat().resolvedOptions().timeZone} />
        </Field>
      </div>
      <Suggestions id="zones" all={Intl.supportedValuesOf("timeZone")} />
      <JobFields />
      {taken && (
        <Question agreement={`Replace ${taken}`}>
          <p>
            A schedule has this name already. It would keep its pause and its counts, and get these times and this job.
          </p>
        </Question>
      )}
    </FormDialog>
  );
}
