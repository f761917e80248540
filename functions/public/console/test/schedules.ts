import assert from "node:assert/strict";
import type { Schemas } from "../src/api/model";
import { audit, browserTest, confirm, follow, open, press, row, sees, toast } from "./browser";
import { call, enqueue, hostile, lease, scan, tokenFor } from "./service";

const name = "nightly-acceptance-tests-on-the-plc-bench-in-hall-7-of-the-berlin-factory";

function put(tenant: string, job: Partial<Schemas["ScheduledJob"]> = {}) {
  return call("PUT", `/tenants/${tenant}/schedules/${name}`, {
    cron: "0 2 1 1 *",
    time_zone: "Europe/Berlin",
    concurrency_key: hostile,
    job: { type: hostile, target_id: hostile, executor: "shell", ...job },
  });
}

browserTest(
  "a schedule is paused, run and deleted",
  async (page) => {
    await put("timed");
    await open(page, "tenants/timed/schedules");
    await press(row(page, name), "Pause");
    await sees(row(page, name), "Paused");
    await follow(page, name);
    await press(page, "Resume");
    await sees(page, /Jan 1, \d+, 2:00:00/);

    await press(page, "Run now");
    await sees(toast(page), `Enqueued ${name}@`);
    await sees(page, "1 enqueued");
    await press(page, "Run now");
    await sees(toast(page), "is still queued");
    await (await lease("timed")).complete({ status: "failed" });
    await audit(page);

    await press(page, "Delete…");
    await confirm(page, "Delete", `Deleted ${name}`);
    await sees(page, "No schedules");
    await follow(page, "Events");
    for (const verb of ["Created", "Paused", "Resumed", "Ran", "Deleted"]) await sees(page, `${verb} the schedule`);
  },
  [409, 404],
);

browserTest(
  "a schedule is made with a form, which replaces another only when told to",
  async (page) => {
    const stored = (id: string) => call<Schemas["Schedule"]>("GET", `/tenants/planned/schedules/${id}`);
    const [dialog, further] = [page.getByRole("dialog"), "Further fields of the job, as JSON"];
    async function fill(fields: Record<string, string>) {
      for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
    }
    await enqueue("planned", "first");
    await open(page, "tenants/planned/schedules");
    await press(page, "New schedule");
    await fill({ Name: "weekly", Cron: "0 0 30 2 *", "Time zone": "Asia/Tokyo", Target: "plc" });
    await dialog.getByLabel("Input files").setInputFiles({ name: "a", mimeType: "", buffer: Buffer.from("suite") });
    await press(dialog, "Save");
    await sees(dialog, "never");
    await fill({ Cron: "@weekly", "Time zone": "  " });
    await sees(dialog, "Give more than spaces");
    await dialog.getByText("More options").click();
    await fill({ "Time zone": "Asia/Tokyo", [further]: '{"concurrency_key": "bench"}' });
    await press(dialog, "Save");
    await sees(dialog, "concurrency_key has no effect inside a job");
    await fill({ [further]: "" });
    await confirm(page, "Save", "Saved weekly");
    await sees(page, "@weekly in Asia/Tokyo");
    assert.match(JSON.stringify((await stored("weekly")).job), /"inputs":{"source":{"blob":"sha256:/);

    await follow(page, "Schedules");
    await press(page, "New schedule");
    await fill({ Name: name, Target: "other" });
    await dialog.getByLabel("Input files").setInputFiles({ name: "b", mimeType: "", buffer: Buffer.from("more") });
    await page.route(/\/blobs/, async (route) => {
      await put("planned"); // Someone takes the name during the upload.
      await route.continue();
    });
    await page.setViewportSize({ width: 360, height: 640 });
    await dialog.getByLabel("Name", { exact: true }).press("Enter");
    await sees(dialog, "is taken");
    await page.unrouteAll();
    const reason = await dialog.getByText("is taken").boundingBox();
    assert.ok(reason && reason.y + reason.height < 640, "the reason is in sight");
    await audit(page);
    await press(dialog, "Save");
    assert.equal((await stored(name)).job.target_id, hostile);
    await dialog.getByLabel(`Replace ${name}`).check();
    await confirm(page, "Save", `Saved ${name}`);
    assert.equal((await stored(name)).job.target_id, "other");
  },
  [404, 422],
);

browserTest("a stale target and a refused run are shown, and a viewer can change nothing", async (page) => {
  await put("overdue");
  await scan("overdue", hostile, []);
  // Two periods take too long to wait for, so the replies get what the service would add.
  const at = new Date().toISOString();
  const stale: Schemas["Staleness"] = { schedule: name, since: at, scanned_at: at };
  const ofTarget: Partial<Schemas["Target"]> = { stale: [stale] };
  const ofSchedule: Partial<Schemas["Schedule"]> = {
    stale_since: at,
    last_run: { at, outcome: "refused", reason: `a different job with the id ${name}@20300101T010000Z exists` },
  };
  const ofOverview: Partial<Schemas["Overview"]> = {
    stale_targets: [{ ...stale, tenant: "overdue", target_id: hostile }],
    more_stale_targets: 2,
  };
  for (const [url, more] of [
    [/\/overview$/, ofOverview],
    [/\/targets?\?/, ofTarget],
    [/\/schedules\?/, ofSchedule],
  ] as const) {
    await page.route(url, async (route) => {
      const reply = await (await route.fetch()).json();
      const items = reply.items?.map((item: object) => ({ ...item, ...more }));
      await route.fulfill({ json: items ? { items } : { ...reply, ...more } });
    });
  }
  await open(page, "", (await tokenFor("viewer", "overdue")).token);
  await sees(page, "2 more targets are stale");
  await audit(page);
  await follow(page, `${hostile} of overdue is stale`);
  await sees(page, "no complete scan for two periods");
  await follow(page, "Targets");
  await sees(row(page, hostile), "Stale");
  await audit(page);
  await follow(page, "Schedules");
  for (const said of ["Stale", "Refused", "a different job with the id"]) await sees(row(page, name), said);
  await audit(page);
  assert.equal(await page.locator("tbody").getByRole("button").count(), 0);
  assert.equal(await page.getByRole("button", { name: "New schedule" }).count(), 0);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
