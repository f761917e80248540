import { api, body } from "../api/client";
import { may } from "../api/session";
import { scheduleLink, targetLink } from "../shell/place";
import { number, shellWord } from "../text/format";
import { State } from "../ui/badges";
import { Heading } from "../ui/layout";
import { Paged, usePage } from "../ui/Paged";
import { Empty } from "../ui/states";
import { buttonColumn, Table } from "../ui/Table";
import { Ago } from "../ui/Time";
import { NewScheduleButton } from "./NewSchedule";
import { LastRun, PauseButton, stateOf } from "./parts";

export function Schedules({ tenant }: { tenant: string }) {
  const page = usePage([], (query) =>
    body(api.GET("/tenants/{tenant}/schedules", { params: { path: { tenant }, query } })),
  );
  const empty = (
    <Empty
      title="No schedules"
      command={`werkbank schedules put nightly job.yaml --tenant ${shellWord(tenant)} --cron '0 2 * * *'`}
    >
      A schedule enqueues a job every night, or at any other times.
    </Empty>
  );
  return (
    <>
      <Heading title="Schedules" within={tenant}>
        {may("putSchedule") && <NewScheduleButton tenant={tenant} />}
      </Heading>
      <Paged page={page} noun="schedule" empty={empty}>
        {(schedules) => (
          <Table
            name="Schedules"
            rows={schedules}
            idOf={(schedule) => schedule.name}
            columns={[
              {
                name: "Schedule",
                look: "fill",
                cell: ({ name }) => (
                  <a class="name" href={scheduleLink(tenant, name)}>
                    {name}
                  </a>
                ),
              },
              {
                name: "Target",
                look: "fill folds",
                cell: ({ job, stale_since }) => (
                  <span class="prose">
                    <a href={targetLink(tenant, job.target_id)}>{job.target_id}</a>{" "}
                    {stale_since && <State is="stale" />}
                  </span>
                ),
              },
              {
                name: "Next",
                look: "folds",
                cell: (schedule) =>
                  schedule.next[0] ? <Ago time={schedule.next[0]} /> : <State is={stateOf(schedule)} />,
              },
              { name: "Last run", look: "fill folds", cell: (schedule) => <LastRun tenant={tenant} of={schedule} /> },
              { name: "Skipped", look: "end muted extra", cell: ({ skipped }) => number(skipped) },
              may("patchSchedule") && {
                ...buttonColumn,
                cell: (schedule) => <PauseButton tenant={tenant} of={schedule} />,
              },
            ]}
          />
        )}
      </Paged>
    </>
  );
}
