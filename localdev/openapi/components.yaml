components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: The static runner token, the static admin token, or a scoped token.

  parameters:
    tenant:
      {name: tenant, in: path, required: true, schema: {$ref: "#/components/schemas/TenantID"}}
    id:
      {name: id, in: path, required: true, schema: {type: string}}
    blob:
      {name: blob, in: path, required: true, schema: {$ref: "#/components/schemas/BlobName"}}
    limit:
      name: limit
      in: query
      description: A page also ends before 2 MiB.
      schema: {type: integer, minimum: 1, maximum: 500, default: 100}
    cursor:
      name: cursor
      in: query
      description: The `next_cursor` of the page before.
      schema: {type: string}
    status:
      {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
    target_id:
      {name: target_id, in: query, schema: {$ref: "#/components/schemas/Name"}}
    state:
      {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
    kind:
      name: kind
      in: query
      description: Which collection of findings. By default a list has that of its route, and the gate has all.
      schema: {type: string, enum: [general, dast, test, any]}
    new:
      {name: new, in: query, description: "Only the new failures. It needs `kind=test`.", schema: {type: boolean, enum: [true]}}
    flaky:
      {name: flaky, in: query, description: "Only the tests that are called flaky now. It needs `kind=test`.", schema: {type: boolean, enum: [true]}}
    job_id:
      {name: job_id, in: query, description: Judge this job on its own result., schema: {$ref: "#/components/schemas/Name"}}
    fail_on:
      {name: fail_on, in: query, required: true, description: The mildest severity that blocks., schema: {$ref: "#/components/schemas/Severity"}}
    optional_fail_on:
      {name: fail_on, in: query, description: The mildest severity that blocks. The default is `high`., schema: {$ref: "#/components/schemas/Severity"}}
    min_severity:
      {name: min_severity, in: query, description: A severity that cannot be read counts as the worst., schema: {$ref: "#/components/schemas/Severity"}}
    scanner:
      {name: scanner, in: query, schema: {$ref: "#/components/schemas/Name"}}
    triage:
      {name: triage, in: query, schema: {$ref: "#/components/schemas/Triage"}}
    changed_since:
      name: changed_since
      in: query
      description: Only findings whose `tracking.changed_at` is this time or later.
      schema: {$ref: "#/components/schemas/Time"}
    rule_id:
      {name: rule_id, in: query, schema: {$ref: "#/components/schemas/Name"}}
    path:
      {name: path, in: query, description: What `file_path` starts with., schema: {$ref: "#/components/schemas/Name"}}
    baseline:
      name: baseline
      in: query
      description: Another target. Each of its open findings excuses at most one that is no worse. 404 if it was never scanned.
      schema: {$ref: "#/components/schemas/Name"}
    proposal:
      name: proposal
      in: query
      description: A proposal of the target in `target_id`, such as `pr/12`. Only what it adds counts then. 404 if the target has none of that name.
      schema: {$ref: "#/components/schemas/Name"}
    sort:
      {name: sort, in: query, description: The worst first., schema: {type: string, enum: [severity]}}
    attempt:
      {name: attempt, in: query, description: "Counts the job's leases from 1. The last 20 are kept.", schema: {type: integer, minimum: 1}}
    type:
      {name: type, in: query, schema: {$ref: "#/components/schemas/Name"}}
    executor:
      {name: executor, in: query, schema: {$ref: "#/components/schemas/Name"}}
    runner_id:
      {name: runner_id, in: query, description: "It holds the job, or is in its history.", schema: {$ref: "#/components/schemas/Name"}}
    since:
      {name: since, in: query, description: Created then or later., schema: {$ref: "#/components/schemas/Time"}}
    until:
      {name: until, in: query, description: Created then or earlier., schema: {$ref: "#/components/schemas/Time"}}
    in_flight:
      {name: in_flight, in: query, description: Only jobs that are leased or running., schema: {type: boolean, enum: [true]}}
    failed_since:
      name: failed_since
      in: query
      description: Only jobs that ended as failed or expired then or later. The last to end comes first.
      schema: {$ref: "#/components/schemas/Time"}
    lane:
      name: lane
      in: query
      description: Only the due jobs of the `unmatched` or `stuck` group with this `lane`. It needs the group's `executor`.
      schema: {$ref: "#/components/schemas/Name"}
    counted_as:
      name: counted_as
      in: query
      description: Only the findings in this one of their target's counts. `open` is those of all severities.
      schema: {$ref: "#/components/schemas/CountedAs"}
    offset:
      {name: offset, in: query, schema: {type: integer, format: int64, minimum: 0, default: 0}}
    required_target_id:
      {name: target_id, in: query, required: true, schema: {$ref: "#/components/schemas/Name"}}
    event_type:
      {name: type, in: query, schema: {$ref: "#/components/schemas/EventType"}}
    last:
      {name: last, in: query, description: "In place of a cursor: start this many events before the end.", schema: {type: integer, minimum: 1}}

  headers:
    Features:
      description: The optional parts of the runner protocol that the service has, separated by commas.
      schema: {type: string, example: "sick,batches"}

  responses:
    NoJob:
      description: Nothing can run.
      headers:
        Retry-After:
          description: Seconds until the next poll.
          required: true
          schema: {type: integer, minimum: 0}
        Werkbank-Notice:
          description: Why nothing is handed out.
          schema: {type: string, enum: [unknown tenant, tenant paused, runner paused]}
        Werkbank-Features: {$ref: "#/components/headers/Features"}
    Malformed:
      description: "`malformed`: the body is not JSON, not UTF-8 or not an object."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    Unauthorized:
      description: "`unauthorized`: the token is missing, wrong, expired or revoked."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    Forbidden:
      description: "`forbidden`: the token has the wrong role, or does not cover the tenant."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    NotFound:
      description: "`not_found`: no such route, tenant, job, finding, target, blob, token or rule."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    LeaseLost:
      description: "`lease_lost`: the lease token does not hold the job. Stop the work."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    Conflict:
      description: "`conflict`: the request does not fit the job, the finding or the cap as it stands, or its tenant has been deleted."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    CursorExpired:
      description: "`cursor_expired`: the cursor's event, or some after it, are no longer kept."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    Invalid:
      description: "`invalid`: the message names the field, the parameter or the limit."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}
    TooLarge:
      description: >-
        `too_large`: the message names a size in bytes. A body too large for a Lambda event
        (about 4.5 MiB) is refused by the gateway, in its own format.
      content:
        application/json:
          schema:
            oneOf:
              - {$ref: "#/components/schemas/ErrorReply"}
              - type: object
                required: [message]
                properties:
                  message: {type: string}
    Failure:
      description: 429 `throttled`, 500 `internal` or 503 `unavailable`.
      headers:
        Retry-After:
          description: Seconds to wait, on a 429 or a 503.
          schema: {type: integer, minimum: 0}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorReply"}

  schemas:
    TenantID:
      type: string
      pattern: ^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$
      example: acme
    JobID:
      type: string
      pattern: ^[A-Za-z0-9][A-Za-z0-9._:@-]{0,199}$
      example: job-1
    BlobName:
      type: string
      description: The SHA-256 of the blob's content.
      pattern: ^sha256:[0-9a-f]{64}$
    Name: {type: string, minLength: 1, maxLength: 512}
    Time: {type: string, format: date-time}
    TimeOrNull: {type: string, format: date-time, nullable: true}
    Count: {type: integer, minimum: 0}
    Executor:
      type: string
      description: A lower-case name without spaces. It matches exactly.
      minLength: 1
      maxLength: 64
      example: docker
    Labels:
      type: array
      description: They match without regard to case or surrounding spaces.
      nullable: true
      maxItems: 64
      items: {type: string, maxLength: 128}
      example: [kvm=true]
    LeaseTTL:
      type: integer
      description: Seconds. By default 60 for a new lease, and its present length in a heartbeat. More than 43,200 counts as 43,200.
      nullable: true
      minimum: 1
    Progress:
      type: object
      description: Open, and at most 4 KiB. It is shown on the record and handed to the next attempt.
      additionalProperties: true
    Cursor:
      type: string
      description: Absent on the last page. A page that has one may still be short, or empty.
    Status:
      type: string
      description: The last four are final.
      enum: [queued, leased, running, succeeded, failed, expired, cancelled]
    State: {type: string, enum: [open, fixed]}
    Severity: {type: string, enum: [critical, high, medium, low, info]}
    CountedAs: {type: string, enum: [open, unrated, critical, high, medium, low, info, triaged, suppressed, fixed]}
    Triage: {type: string, enum: [none, false_positive, accepted]}
    Role: {type: string, enum: [runner, producer, viewer, admin, ci, auditor, pr, triager]}
    TargetGlobs:
      type: array
      description: Limits a `ci` or `pr` token to the targets whose whole id fits one of these. `*` stands for any text. Absent means every target.
      minItems: 1
      maxItems: 20
      items: {$ref: "#/components/schemas/Name"}

    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok]}
    ErrorReply:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    Error:
      type: object
      required: [code, message, request_id]
      properties:
        code:
          type: string
          enum: [malformed, unauthorized, forbidden, not_found, lease_lost, conflict, cursor_expired, too_large, invalid, throttled, internal, unavailable]
        message: {type: string, minLength: 1}
        request_id: {type: string, minLength: 1, description: Finds the request in the logs.}

    Job:
      type: object
      description: Open, and at most 256 KiB.
      additionalProperties: true
      required: [id, target_id, executor]
      properties:
        id: {$ref: "#/components/schemas/JobID"}
        type: {type: string, description: What to do. A scan closes only the findings of its own type., nullable: true, example: gosec}
        tenant: {$ref: "#/components/schemas/TenantID"}
        target_id: {$ref: "#/components/schemas/Name"}
        executor: {$ref: "#/components/schemas/Executor"}
        labels: {$ref: "#/components/schemas/Labels"}
        timeout_secs:
          type: integer
          format: int64
          description: For each attempt. Absent or 0 is no limit.
          nullable: true
          minimum: 0
        params:
          description: >-
            Settings, as an object of strings: at most 100, of 64 KiB in all, with no NUL. `werkbank runner` gives
            `max-depth` to its command as `WERKBANK_PARAM_MAX_DEPTH`, so no two names may give the same variable.
            A value of another shape is kept, and not checked.
          type: object
          nullable: true
          additionalProperties: true
        inputs:
          description: >-
            By name, what the job needs. The runner may download each that has the form
            `{"blob": "sha256:…"}`. Not checked at enqueue.
          type: object
          nullable: true
          additionalProperties: {$ref: "#/components/schemas/Input"}
        scanned:
          type: array
          description: Stands in for that of a result which succeeds without one, and has no warnings.
          nullable: true
          maxItems: 400
          items: {type: string}
        excluded:
          type: array
          description: Files, directories or glob patterns that the scan leaves out on purpose. It closes no finding there.
          nullable: true
          maxItems: 200
          items: {type: string}
        scanned_from: {$ref: "#/components/schemas/Origin"}
    Origin:
      type: object
      description: Where a job's source came from. It decides whether the job is its target's own or a proposal.
      nullable: true
      additionalProperties: false
      properties:
        repository: {type: string, maxLength: 512, description: "The http or https address of its web page, without credentials, a query or a fragment."}
        forge: {type: string, enum: [github, gitlab, gitea], description: How to link to a line there. Without it findings have no links.}
        directory: {type: string, maxLength: 512, description: "What was scanned, from the repository's root."}
        commit: {$ref: "#/components/schemas/Commit"}
        dirty: {type: boolean, description: What was scanned differs from that commit.}
        branch: {type: string, maxLength: 500, description: "Of a pull request, the one that it comes from."}
        default_branch: {type: string, maxLength: 500}
        tag: {type: string, maxLength: 500}
        pull_request: {type: integer, minimum: 1}
        merge_queue: {type: boolean, description: The branch is a merge queue's. Needs `branch` or `commit`.}
        ancestors: {type: array, maxItems: 200, items: {$ref: "#/components/schemas/Commit"}, description: "Commits that `commit` descends from, nearest first."}
        lock_files:
          type: object
          description: The SHA-256 of each lock file, by its path from `directory`.
          maxProperties: 100
          additionalProperties: {type: string, pattern: "^[0-9a-f]{64}$"}
    Commit:
      type: string
      pattern: "^[0-9a-f]{40}([0-9a-f]{24})?$"
    ProposalName:
      type: string
      description: >-
        What was scanned instead of the target's own branch: `pr/NUMBER`, `queue/BRANCH`, `branch/NAME`, `tag/NAME` or
        `commit/HASH`; with `@HASH` added for a commit which that proposal has passed. Nobody has approved its source, and it changes nothing in the target's findings.
      example: pr/12
    Input:
      type: object
      description: Open.
      additionalProperties: true
      properties:
        blob: {type: string, description: A `BlobName`.}
        executable: {type: boolean, description: The runner makes the file executable.}
    EnqueueRequest:
      type: object
      additionalProperties: false
      required: [job]
      properties:
        job: {$ref: "#/components/schemas/Job"}
        priority: {type: integer, minimum: -100, maximum: 100, description: "Higher goes first. 0 by default."}
        run_at: {type: string, format: date-time, description: The job is not leased before this.}
        max_attempts: {type: integer, minimum: 1, maximum: 100, description: "By default, the service's setting."}
        concurrency_key: {type: string, minLength: 1, maxLength: 512, description: "Of a tenant's jobs with one key, one is in flight."}
    ScheduledJob:
      type: object
      description: >-
        A `Job` of at most 64 KiB, without `id`, `run_at`, `expires_at` or `scanned_from`. One input may be
        `{"from": "latest_scan"}`, with a `type` if that is not the job's. Each run then gets the input of that name,
        `scanned_from` and `excluded` from the target's latest complete scan.
      additionalProperties: true
      required: [target_id, executor]
      properties:
        type: {type: string, nullable: true}
        target_id: {$ref: "#/components/schemas/Name"}
        executor: {$ref: "#/components/schemas/Executor"}
    ScheduleRequest:
      type: object
      additionalProperties: false
      required: [cron, job]
      properties:
        cron: {type: string, maxLength: 256, description: "Five fields, as in a crontab, or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`.", example: "0 2 * * *"}
        time_zone: {type: string, minLength: 1, maxLength: 256, description: An IANA name. UTC by default., example: Europe/Berlin}
        job: {$ref: "#/components/schemas/ScheduledJob"}
        priority: {type: integer, minimum: -100, maximum: 100}
        max_attempts: {type: integer, minimum: 1, maximum: 100}
        concurrency_key: {type: string, minLength: 1, maxLength: 512}
    SchedulePatch:
      type: object
      additionalProperties: false
      required: [paused]
      properties:
        paused: {type: boolean}
    Schedule:
      type: object
      required: [name, cron, job, paused, next, enqueued, skipped, refused, created_at, updated_at, updated_by]
      properties:
        name: {type: string}
        cron: {type: string, maxLength: 256, description: "Five fields, as in a crontab, or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`.", example: "0 2 * * *"}
        time_zone: {type: string, minLength: 1, maxLength: 256, description: An IANA name. UTC by default., example: Europe/Berlin}
        job: {$ref: "#/components/schemas/ScheduledJob"}
        priority: {type: integer, minimum: -100, maximum: 100}
        max_attempts: {type: integer, minimum: 1, maximum: 100}
        concurrency_key: {type: string, minLength: 1, maxLength: 512}
        paused: {type: boolean}
        tenant_paused: {type: boolean, description: That stops the schedule too.}
        next: {type: array, maxItems: 3, items: {$ref: "#/components/schemas/Time"}, description: Its next times. None during a pause.}
        enqueued: {$ref: "#/components/schemas/Count"}
        skipped: {$ref: "#/components/schemas/Count"}
        refused: {$ref: "#/components/schemas/Count"}
        last_run: {$ref: "#/components/schemas/ScheduleRun"}
        last_job_id: {type: string}
        last_job_status: {$ref: "#/components/schemas/Status"}
        stale_since: {type: string, format: date-time, description: Set while its target is stale for want of its scans.}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {type: string, format: date-time, description: The last put that changed it.}
        updated_by: {$ref: "#/components/schemas/Actor"}
    ScheduleRun:
      type: object
      required: [at, outcome]
      properties:
        at: {type: string, format: date-time, description: "The time that the cron names, or that of the request."}
        outcome: {type: string, enum: [enqueued, skipped, refused]}
        job_id: {type: string, description: If it was enqueued.}
        reason: {type: string, description: If it was not.}
    Staleness:
      type: object
      description: A schedule whose target has had no complete scan for two of its periods.
      required: [schedule, since]
      properties:
        schedule: {type: string}
        type: {type: string, description: Of the schedule's job.}
        since: {type: string, format: date-time, description: When the second period ended.}
        scanned_at: {type: string, format: date-time, description: "The end of the last complete scan, if one is known."}
    StaleTarget:
      allOf:
        - {$ref: "#/components/schemas/Staleness"}
        - type: object
          required: [tenant, target_id]
          properties:
            tenant: {$ref: "#/components/schemas/TenantID"}
            target_id: {type: string}
    EnqueueAck:
      type: object
      required: [enqueued]
      properties:
        enqueued: {type: boolean}
    CancelAck:
      type: object
      required: [cancelled]
      properties:
        cancelled: {type: boolean, description: False if the job had already ended.}
    Record:
      type: object
      description: A job and all that has happened to it. It never holds a lease token. An auditor gets no `result`, `progress`, `warnings`, `error` or `first_rejection`.
      required: [job, status, lease_expires_at, heartbeat_at, attempts, cancel_requested, priority, run_at, created_at, updated_at, history, findings_pending]
      properties:
        job: {$ref: "#/components/schemas/Job"}
        status: {$ref: "#/components/schemas/Status"}
        leased_by: {type: string}
        lease_expires_at: {$ref: "#/components/schemas/TimeOrNull"}
        heartbeat_at: {$ref: "#/components/schemas/TimeOrNull"}
        deadline_at: {$ref: "#/components/schemas/Time"}
        attempts: {$ref: "#/components/schemas/Count"}
        max_attempts: {type: integer, description: Absent if the service's setting applies.}
        cancel_requested: {type: boolean}
        priority: {type: integer}
        concurrency_key: {type: string}
        run_at: {$ref: "#/components/schemas/Time"}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        enqueued_by: {$ref: "#/components/schemas/Actor"}
        progress: {$ref: "#/components/schemas/Progress"}
        history:
          type: array
          description: The attempts that have ended, oldest first.
          maxItems: 20
          items: {$ref: "#/components/schemas/Attempt"}
        proposal: {$ref: "#/components/schemas/ProposalName"}
        current: {$ref: "#/components/schemas/Flight"}
        waiting: {$ref: "#/components/schemas/Waiting"}
        result: {$ref: "#/components/schemas/Result"}
        findings_pending: {type: boolean, description: True while the result's findings are not all stored.}
        findings_summary: {$ref: "#/components/schemas/FindingsSummary"}
        tests_summary: {$ref: "#/components/schemas/TestsSummary"}
        failed_tests: {type: array, maxItems: 50, items: {$ref: "#/components/schemas/FailedTest"}, description: The first failures of its result. Never in a list.}
        warnings: {type: array, items: {type: string}, description: "What of the job's output was ignored, unreadable or rejected."}
    Attempt:
      type: object
      required: [attempt, number, attempt_id, runner_id, due_at, started_at, ended_at, outcome]
      properties:
        attempt: {type: integer, description: It repeats after a release or a retry.}
        runner_id: {type: string}
        started_at: {$ref: "#/components/schemas/Time"}
        ended_at: {$ref: "#/components/schemas/Time"}
        outcome: {type: string, enum: [succeeded, failed, expired, cancelled, released, lapsed]}
        error: {type: string, maxLength: 1024}
        number: {type: integer, description: "Counts the job's leases from 1, and never repeats."}
        attempt_id: {type: string}
        due_at: {type: string, format: date-time, description: It waited from then until `started_at`.}
        artifacts: {type: integer, description: How many files its runner announced. Absent if none.}
    Flight:
      type: object
      description: The attempt in flight.
      required: [number, attempt_id, due_at, started_at]
      properties:
        number: {type: integer}
        attempt_id: {type: string}
        due_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/Time"}
    Waiting:
      type: object
      description: Why a queued job has not been leased. Absent in a list.
      required: [reason, message]
      properties:
        reason: {type: string, enum: [tenant_paused, not_due, concurrency_key, max_running, in_line, runners_out, missing_type, missing_labels, no_runner]}
        message: {type: string}
        missing_labels: {type: array, items: {type: string}, description: What the live runner that comes closest lacks.}
        behind: {type: string, description: "The job that holds its concurrency key, or is next to."}
    LogPage:
      type: object
      required: [attempt, skipped, data, next_offset, more, ended, attempts, job_ended]
      properties:
        attempt: {type: integer}
        skipped: {type: integer, format: int64, description: "Bytes before `data`, from the offset asked for, that are not kept."}
        data: {type: string, format: byte}
        next_offset: {type: integer, format: int64}
        more: {type: boolean, description: There is more to read at once.}
        ended: {type: boolean, description: This attempt's log ends at `next_offset`.}
        attempts: {type: integer, description: How many leases the job has had.}
        job_ended: {type: boolean}
    Artifact:
      type: object
      required: [name, blob, size]
      properties:
        name: {type: string, maxLength: 512, description: "A relative path with slashes, and no `.` or `..`."}
        blob: {$ref: "#/components/schemas/BlobName"}
        size: {$ref: "#/components/schemas/BlobSize"}
        executable: {type: boolean, description: The file is a program.}
    StoredArtifact:
      allOf:
        - {$ref: "#/components/schemas/Artifact"}
        - {$ref: "#/components/schemas/Download"}
    Artifacts:
      type: object
      required: [attempt, items]
      properties:
        attempt: {type: integer, description: 0 if none has ended.}
        items: {type: array, items: {$ref: "#/components/schemas/StoredArtifact"}}

    LeaseRequest:
      type: object
      description: With no `tenant`, the job comes from any tenant that the token covers, each in turn.
      required: [runner_id, executor]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        runner_id: {$ref: "#/components/schemas/Name"}
        executor: {$ref: "#/components/schemas/Executor"}
        labels: {$ref: "#/components/schemas/Labels"}
        types:
          type: array
          description: The types of job that the runner takes, matched exactly; an empty one is a job without a type. With none it takes any.
          maxItems: 100
          items: {type: string, maxLength: 512}
          example: [gosec]
        slots: {type: integer, minimum: 0, maximum: 100000, description: "How many jobs the runner can hold at once, for the backlog. 1 if absent or 0."}
        runner_instance: {type: string, description: "New at each start of the runner, and the same in its goodbye. The first 64 bytes count."}
        lease_ttl_secs: {$ref: "#/components/schemas/LeaseTTL"}
        request_id:
          type: string
          description: Random and secret. While its lease lives, a repeat gets that same lease.
          minLength: 16
          maxLength: 512
        runner_version: {type: string, description: For the list of runners.}
        sandbox: {type: string, description: "What confines the runner's jobs, for the list of runners."}
        sick: {type: string, description: Why the runner cannot work. It then gets no job.}
    Lease:
      type: object
      required: [job, lease_token, tenant, attempt, lease_expires_at]
      properties:
        job: {$ref: "#/components/schemas/Job"}
        lease_token: {type: string, minLength: 1}
        tenant: {$ref: "#/components/schemas/TenantID"}
        attempt: {type: integer, minimum: 1}
        lease_expires_at: {$ref: "#/components/schemas/Time"}
        deadline_at: {type: string, format: date-time, description: No heartbeat extends the lease past this.}
        progress: {$ref: "#/components/schemas/Progress"}
        proposal: {$ref: "#/components/schemas/ProposalName"}
    LeaseRef:
      type: object
      description: Names a job, and proves that the caller holds it.
      required: [tenant, job_id, lease_token]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        job_id: {type: string, minLength: 1}
        lease_token: {type: string, minLength: 1}
    Goodbye:
      type: object
      required: [runner_id]
      properties:
        runner_id: {$ref: "#/components/schemas/Name"}
        runner_instance: {type: string, description: That of its polls. The goodbye is ignored if another instance has polled since.}
    HeartbeatRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRef"}
        - type: object
          properties:
            lease_ttl_secs: {$ref: "#/components/schemas/LeaseTTL"}
            progress: {$ref: "#/components/schemas/Progress"}
            log: {$ref: "#/components/schemas/LogChunk"}
    LogChunk:
      type: object
      description: New text of the attempt's log. The last 256 KiB are kept. A fault in it never fails the heartbeat.
      required: [offset, data]
      properties:
        offset: {type: integer, format: int64, minimum: 0, description: "Of its first byte, in all that the attempt has written."}
        data: {type: string, format: byte}
    HeartbeatAck:
      type: object
      required: [cancelled, lease_expires_at]
      properties:
        cancelled: {type: boolean, description: Stop the work and report it cancelled.}
        lease_expires_at: {$ref: "#/components/schemas/Time"}
        deadline_in_secs: {type: integer, format: int64, description: "How long the attempt may still last, after its timeout or a cancel. Report before then."}
        next_in_secs: {type: integer, description: "Someone reads the log: send the next heartbeat this soon."}
        log_offset: {type: integer, format: int64, description: Where the service's copy of the log now ends. Only in answer to `log`.}
    AttachRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRef"}
        - type: object
          properties:
            log: {$ref: "#/components/schemas/LogFile"}
            artifacts: {type: array, maxItems: 200, items: {$ref: "#/components/schemas/Artifact"}, description: At most 1 GiB together.}
    LogFile:
      type: object
      description: The whole log or, with a gap, its head, a marker and its tail. At most 16 MiB without the marker.
      required: [blob, size]
      properties:
        blob: {$ref: "#/components/schemas/BlobName"}
        size: {$ref: "#/components/schemas/BlobSize"}
        gap_at: {type: integer, format: int64, description: Where the head ends.}
        marker_bytes: {type: integer, maximum: 1024, description: How long the text is that stands for the gap.}
        gap_bytes: {type: integer, format: int64, description: How much of the log is left out.}
    AttachAck:
      type: object
      required: [artifacts]
      properties:
        log: {$ref: "#/components/schemas/Upload"}
        artifacts: {type: array, items: {$ref: "#/components/schemas/Upload"}, description: In the request's order.}
    ReleaseRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRef"}
        - type: object
          properties:
            progress: {$ref: "#/components/schemas/Progress"}
    ReleaseAck:
      type: object
      required: [released]
      properties:
        released: {type: boolean}
    CompleteRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRef"}
        - type: object
          required: [result]
          properties:
            result: {$ref: "#/components/schemas/Result"}
            progress: {$ref: "#/components/schemas/Progress"}
    Result:
      type: object
      description: Open.
      additionalProperties: true
      properties:
        job_id: {type: string, nullable: true, description: "If given, it must be this job's."}
        status:
          type: string
          description: Absent or null means `failed`.
          nullable: true
          enum: [succeeded, failed, expired, cancelled, null]
        error: {type: string, nullable: true}
        retryable:
          type: boolean
          description: On a failure, requeues the job after a backoff while attempts remain.
          nullable: true
        findings: {$ref: "#/components/schemas/ReportedFindings"}
        dast_findings: {$ref: "#/components/schemas/ReportedFindings"}
        test_cases:
          type: array
          description: Every test that ran or was skipped. Give an empty list if all are in `findings_blob`. A bad one is counted as rejected.
          nullable: true
          items: {$ref: "#/components/schemas/TestCase"}
        findings_blob:
          type: string
          description: An uploaded JSON Lines file of further findings, of at most 256 MiB and 200,000 lines. A line whose only member is `dast_finding` holds a DAST finding, and one with only `test_case` a test.
          nullable: true
          pattern: ^sha256:[0-9a-f]{64}$
        scanned:
          type: array
          description: >-
            The scanners that covered the whole target. On success, their open findings in this
            type of job that the result lacks become `fixed`. At most 400 count.
          nullable: true
          items: {type: string}
        coverage:
          description: The same as `scanned`, but exact. A scanner that it names needs no place there.
          type: array
          items: {$ref: "#/components/schemas/Coverage"}
          nullable: true
        notes:
          description: Shown with the warnings, but harmless to the scan.
          type: array
          items: {type: string}
          nullable: true
        warnings:
          description: >-
            What of the job's output was failed, skipped or ignored. With any, the scan is not complete.
            The record shows the first 20, each cut to 1 KiB.
          type: array
          items: {type: string}
          nullable: true
        unread:
          description: True if the job left output, and none of it could be read.
          type: boolean
          nullable: true
    TestCase:
      type: object
      description: One run of one test. The test is its job's target and type, with `suite`, `class` and `name`.
      required: [outcome]
      properties:
        suite: {type: string}
        class: {type: string}
        name: {type: string, description: "Without one the case stands for its whole class or suite, and passes when any of their cases does."}
        outcome: {type: string, enum: [passed, failed, skipped, flaky], description: "An error is `failed`. A `flaky` test failed, and then passed when it was run again."}
        message: {type: string, description: The first 1 KiB is kept.}
        details: {type: string, description: Such as a stack trace. The first 8 KiB is kept.}
        file_path: {type: string}
        line_number: {type: integer}
    TestsSummary:
      type: object
      description: Each case of the result is in one count, also if it repeats another.
      required: [passed, failed, skipped, flaky]
      properties:
        passed: {$ref: "#/components/schemas/Count"}
        failed: {$ref: "#/components/schemas/Count"}
        skipped: {$ref: "#/components/schemas/Count"}
        flaky: {$ref: "#/components/schemas/Count"}
    FailedTest:
      type: object
      required: [id, name, message]
      properties:
        id: {type: string, description: The `tracking.id` of its finding.}
        name: {type: string}
        message: {type: string, description: Its first line.}
    Coverage:
      type: object
      description: One run of a scanner.
      required: [scanner]
      properties:
        scanner: {$ref: "#/components/schemas/Name"}
        category: {type: string, maxLength: 512, description: The run closes only findings with this `scan_category`.}
        unread: {type: array, items: {type: string}, description: "Files that it could not read, and closes nothing in. More than 200 count as `failed`."}
        failed: {type: boolean, description: It went wrong in a way that names no file. It closes nothing.}
    ImportRequest:
      type: object
      description: The result's `status` must be `succeeded`.
      additionalProperties: false
      required: [job, result]
      properties:
        job: {$ref: "#/components/schemas/Job"}
        result: {$ref: "#/components/schemas/Result"}
    ImportAck:
      type: object
      required: [imported]
      properties:
        imported: {type: boolean, description: False if this very job was there already.}
        findings_pending: {type: boolean, description: True if storing the findings is left to the sweep.}
        findings_summary: {$ref: "#/components/schemas/FindingsSummary"}
    ReportedFindings:
      type: array
      description: >-
        Each is an open object of at most 256 KiB, with the fields of a `Finding`. Outside
        `dast_findings` it needs a `fingerprint`. A bad one is counted as rejected, and does not
        cost the rest.
      nullable: true
      items: {type: object, nullable: true, additionalProperties: true}
    CompleteAck:
      type: object
      required: [recorded]
      properties:
        recorded: {type: boolean, description: True for the one call that recorded the result.}
        reason:
          type: string
          description: Why not. `already_recorded` means that this token's result is safe.
          enum: [already_recorded, lease_lost]
        status: {$ref: "#/components/schemas/Status"}
        findings_pending: {type: boolean, description: True if storing the findings is left to the sweep.}
        findings_summary: {$ref: "#/components/schemas/FindingsSummary"}
    FindingsSummary:
      type: object
      description: The counts are disjoint. The first four may fall short after an interruption.
      required: [new, seen, reopened, fixed, rejected]
      properties:
        new: {$ref: "#/components/schemas/Count"}
        seen: {$ref: "#/components/schemas/Count"}
        reopened: {$ref: "#/components/schemas/Count"}
        fixed: {$ref: "#/components/schemas/Count"}
        rejected: {$ref: "#/components/schemas/Count"}
        first_rejection: {type: string, description: The place and the cause of the first rejected finding.}

    Finding:
      type: object
      description: >-
        Open. The service sets `target_id` and `tracking`. The others are as the runner sent them:
        the types are those of Werkbank's own runner, and the service does not hold another to them.
      additionalProperties: true
      required: [target_id, tracking]
      properties:
        fingerprint: {type: string, nullable: true, description: Identifies the flaw in its target from one scan to the next.}
        scanner: {type: string, nullable: true, example: gosec}
        rule_id: {type: string, nullable: true, example: G201}
        title: {type: string, nullable: true, example: SQL string formatting}
        description: {type: string, nullable: true}
        severity: {type: string, nullable: true, example: high, description: "A `Severity`, another usual word for one, or a CVSS score. Anything else is unrated, and counts as the worst."}
        file_path: {type: string, nullable: true, example: store/user.go}
        line_number: {type: integer, nullable: true, example: 42}
        cwe: {type: string, nullable: true, example: CWE-89}
        help_uri: {type: string, nullable: true, description: Where the scanner explains the rule.}
        suppressed: {type: boolean, nullable: true, example: false}
        match: {$ref: "#/components/schemas/Match"}
        url: {type: string, nullable: true, description: Where a DAST scanner found it.}
        scan_category: {type: string, nullable: true, description: The `category` of the run that found it.}
        target_id: {type: string}
        tracking: {$ref: "#/components/schemas/Tracking"}
    Match:
      type: object
      description: Recognises a finding whose fingerprint has changed, and tells apart two that share one. It needs a key or a position.
      required: [subject]
      properties:
        subject: {type: string, maxLength: 64, description: What is flagged. Findings whose subjects differ are the same only by an alias.}
        keys: {type: array, maxItems: 16, items: {type: string, maxLength: 64}, description: They tell apart findings with one subject.}
        position: {type: string, maxLength: 64, example: 2/3, description: Among the findings with this subject.}
        aliases: {type: array, maxItems: 16, items: {type: string, maxLength: 64}, description: Each alone shows that a finding is one that has gone from elsewhere.}
    Tracking:
      type: object
      required: [id, kind, state, first_seen_at, first_job_id, last_seen_at, last_job_id, fixed_at, reopened, triage, note, changed_at]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        first_seen_at: {$ref: "#/components/schemas/Time"}
        first_job_id: {type: string}
        last_seen_at: {$ref: "#/components/schemas/Time"}
        last_job_id: {type: string}
        kind: {type: string, enum: [general, dast, test]}
        test: {$ref: "#/components/schemas/TestTracking"}
        fixed_at: {$ref: "#/components/schemas/TimeOrNull"}
        reopened: {$ref: "#/components/schemas/Count"}
        triage: {$ref: "#/components/schemas/Triage"}
        note: {type: string}
        changed_at: {type: string, format: date-time, description: "Moved by creation, a fix, a reopening, triage, and a change of severity or suppression."}
        first_commit: {$ref: "#/components/schemas/Commit"}
        fixed_commit: {$ref: "#/components/schemas/Commit"}
        link: {type: string, description: "The http or https address of its line, at a commit in which it was found."}
        proposal: {$ref: "#/components/schemas/ProposalName"}
        inherited: {type: boolean, description: "It is a proposal's, in a lock file that the proposal did not touch. It does not block."}
        triage_until: {type: string, format: date-time, description: "When the verdict lapses, if it does."}
        triage_version: {type: integer, minimum: 0, description: "Goes up whenever the verdict, its date or the note changes. Absent is 0."}
        history: {type: array, maxItems: 20, items: {$ref: "#/components/schemas/Change"}, description: "The last changes, oldest first."}
    TestTracking:
      type: object
      description: Only for the kind `test`. Such a finding has the test's name in `rule_id`, and its message in `title` and `description`.
      required: [since, new, failing, runs]
      properties:
        since: {$ref: "#/components/schemas/TestRun"}
        new: {type: boolean, description: True of an open failure until a run with the labels of `since` follows that one.}
        flaky_until: {type: string, format: date-time, description: Present while the test is called flaky. A failure blocks all the same.}
        failing: {type: array, items: {$ref: "#/components/schemas/TestRun"}, description: The last failure for each set of labels with which it has not passed since.}
        runs: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/TestRun"}, description: "The last runs, in the order in which their jobs became due."}
    TestRun:
      type: object
      description: What one job made of a test. As `since`, the one with which it last began to fail or, if it never has, was first flaky.
      required: [outcome, job_id, at]
      properties:
        outcome: {type: string, enum: [passed, failed, skipped, flaky, absent]}
        job_id: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        commit: {$ref: "#/components/schemas/Commit"}
        labels: {type: array, items: {type: string}}
    Change:
      type: object
      required: [change, at, by]
      properties:
        change: {type: string, enum: [opened, fixed, reopened, triaged, retired]}
        at: {$ref: "#/components/schemas/Time"}
        by: {type: string, description: "The token's name if it was triaged or retired, else the job's id."}
        triage: {$ref: "#/components/schemas/Triage"}
        until: {$ref: "#/components/schemas/Time"}
        note: {type: string}
    TriageRequest:
      type: object
      description: An absent `triage` or `note` keeps its value. Triage survives a rescan.
      additionalProperties: false
      minProperties: 1
      properties:
        triage: {$ref: "#/components/schemas/Triage"}
        note: {type: string, maxLength: 4096}
        until: {type: string, format: date-time, description: "When the verdict lapses. Without `triage` it applies to the finding's verdict, and gets 409 if there is none. A `triage` with neither this nor `keep_until` never lapses."}
        keep_until: {type: boolean, description: The new verdict takes the date of the one that it replaces.}
        if_version: {type: integer, minimum: 0, description: "409 if `tracking.triage_version` is now another, unless the request would change nothing."}
    TriageManyRequest:
      type: object
      additionalProperties: false
      required: [ids]
      properties:
        ids: {type: array, minItems: 1, maxItems: 500, items: {type: string, maxLength: 512}}
        triage: {$ref: "#/components/schemas/Triage"}
        note: {type: string, maxLength: 4096}
        until: {$ref: "#/components/schemas/Time"}
        keep_until: {type: boolean}
        if_version: {type: integer, minimum: 0, description: For each finding that `if_versions` does not name.}
        if_versions:
          type: object
          description: "An `if_version` for any of `ids`. If one does not hold, the reply is 409 and no finding is changed."
          maxProperties: 500
          additionalProperties: {type: integer, minimum: 0}
    TriageManyAck:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/TriageAck"}, description: In the order of `ids`.}
    TriageAck:
      type: object
      required: [id, triaged]
      properties:
        id: {type: string}
        triaged: {type: boolean, description: False if no finding has this id.}

    Target:
      allOf:
        - {$ref: "#/components/schemas/TargetCounts"}
        - type: object
          required: [target_id, scans]
          properties:
            target_id: {type: string}
            branch: {type: string, description: The branch that it follows. Scans of any other are proposals.}
            scans: {type: array, items: {$ref: "#/components/schemas/TargetScan"}, description: "The last full scan by each scanner, in each type of job and category."}
            stale: {type: array, items: {$ref: "#/components/schemas/Staleness"}, description: Absent unless the target is stale.}
            unread:
              type: array
              description: The types of job whose latest left output of which nothing could be read. Absent in a list.
              items: {$ref: "#/components/schemas/UnreadJob"}
            trend:
              type: array
              description: The last 366 days on which a count changed, oldest first. Absent in a list.
              items: {$ref: "#/components/schemas/TargetDay"}
    TargetCounts:
      type: object
      description: Disjoint counts of findings of every kind. `open` is those that need attention.
      required: [open, triaged, suppressed, fixed]
      properties:
        open: {$ref: "#/components/schemas/SeverityCounts"}
        triaged: {$ref: "#/components/schemas/Count"}
        suppressed: {$ref: "#/components/schemas/Count"}
        fixed: {$ref: "#/components/schemas/Count"}
    NewFindings:
      type: object
      description: The findings that are new, are back or have got worse, and that have no verdict and are not suppressed.
      required: [by_severity, worst]
      properties:
        by_severity: {$ref: "#/components/schemas/SeverityCounts"}
        worst: {type: array, maxItems: 5, items: {$ref: "#/components/schemas/NewFinding"}, description: The worst first.}
    NewFinding:
      type: object
      required: [id, kind]
      properties:
        id: {type: string}
        kind: {type: string, description: As in the finding's `tracking`.}
        severity: {type: string, enum: [critical, high, medium, low, info], description: Absent if it is unrated.}
    SeverityCounts:
      type: object
      required: [critical, high, medium, low, info, unrated]
      properties:
        critical: {$ref: "#/components/schemas/Count"}
        high: {$ref: "#/components/schemas/Count"}
        medium: {$ref: "#/components/schemas/Count"}
        low: {$ref: "#/components/schemas/Count"}
        info: {$ref: "#/components/schemas/Count"}
        unrated: {$ref: "#/components/schemas/Count"}
    TargetScan:
      type: object
      required: [scanner, job_id, at]
      properties:
        scanner: {type: string}
        type: {type: string}
        category: {type: string}
        job_id: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        commit: {$ref: "#/components/schemas/Commit"}
    Proposal:
      type: object
      required: [target_id, name, scanned_at, expires_at, outcome, blocking_count]
      properties:
        target_id: {type: string}
        name: {$ref: "#/components/schemas/ProposalName"}
        branch: {type: string, description: Of its latest scan.}
        commit: {$ref: "#/components/schemas/Commit"}
        scanned_at: {$ref: "#/components/schemas/Time"}
        expires_at: {type: string, format: date-time, description: 30 days after its last scan.}
        outcome: {type: string, enum: [pass, fail, unknown], description: What the gate says of it.}
        blocking_count: {$ref: "#/components/schemas/Count"}
    FollowRequest:
      type: object
      additionalProperties: false
      required: [target_id, branch]
      properties:
        target_id: {$ref: "#/components/schemas/Name"}
        branch: {type: string, minLength: 1, maxLength: 500}
    RetireRequest:
      type: object
      description: Needs `type`, `scanner` or both. With both it ends that scanner in that type alone.
      additionalProperties: false
      required: [target_id]
      properties:
        target_id: {$ref: "#/components/schemas/Name"}
        type: {type: string, maxLength: 512, description: The empty type is that of jobs which have none.}
        scanner: {$ref: "#/components/schemas/Name"}
    RetireAck:
      type: object
      required: [closed]
      properties:
        closed: {type: integer, description: How many findings it closed.}
    Gate:
      type: object
      required: [outcome, blocking_count, blocking, scans, reasons]
      properties:
        outcome:
          type: string
          description: Only `pass` is green. A finding that blocks gives `fail`, whether or not the scans are complete.
          enum: [pass, fail, unknown]
        blocking_count: {$ref: "#/components/schemas/Count"}
        blocking: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Finding"}, description: The worst of those that block.}
        scans: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/GateScan"}, description: The complete scans that were judged.}
        reasons: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/GateReason"}, description: "Why it cannot pass, whatever the findings."}
        notes: {type: array, maxItems: 100, items: {type: string}, description: "For a proposal: what it was compared with, and which of the target's types have not scanned it."}
        inherited: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Finding"}, description: "For a proposal: new findings in lock files that it did not touch. They do not block."}
        suppressed: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Finding"}, description: "For a proposal: the findings for which it adds a suppression in the source. They do not block."}
    GateScan:
      type: object
      required: [target_id, type, job_id, scanners, at]
      properties:
        target_id: {type: string}
        type: {type: string}
        job_id: {type: string}
        scanners: {type: array, items: {type: string}}
        at: {$ref: "#/components/schemas/Time"}
    GateReason:
      type: object
      required: [code, message, remedy]
      properties:
        code:
          type: string
          enum: [never_scanned, unfinished, findings_pending, not_succeeded, no_coverage, incomplete, scanner_missing, outdated, too_large]
        target_id: {type: string}
        type: {type: string}
        job_id: {type: string}
        message: {type: string, description: What is wrong.}
        detail: {type: string, description: In the runner's words. An auditor does not get it.}
        remedy: {type: string, description: What to do about it.}
    UnreadJob:
      type: object
      required: [type, job_id]
      properties:
        type: {type: string}
        job_id: {type: string}
    TargetDay:
      allOf:
        - {$ref: "#/components/schemas/TargetCounts"}
        - type: object
          required: [day]
          properties:
            day: {type: string, format: date, description: In UTC.}

    BlobSize: {type: integer, format: int64, minimum: 0, maximum: 5368709120}
    BlobRequest:
      type: object
      additionalProperties: false
      required: [blob, size]
      properties:
        blob: {$ref: "#/components/schemas/BlobName"}
        size: {$ref: "#/components/schemas/BlobSize"}
    StoredBlob:
      type: object
      required: [blob, size, stored_at]
      properties:
        blob: {$ref: "#/components/schemas/BlobName"}
        size: {$ref: "#/components/schemas/BlobSize"}
        stored_at: {$ref: "#/components/schemas/Time"}
    UploadRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRef"}
        - type: object
          required: [blob, size]
          properties:
            blob: {$ref: "#/components/schemas/BlobName"}
            size: {$ref: "#/components/schemas/BlobSize"}
    Upload:
      type: object
      description: Unless the blob exists, PUT it to `url` with exactly these headers, within 15 minutes.
      required: [exists]
      properties:
        exists: {type: boolean}
        url: {type: string, format: uri}
        headers:
          type: object
          additionalProperties: {type: string}
        expires_at: {$ref: "#/components/schemas/Time"}
    DownloadRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRef"}
        - type: object
          required: [blob]
          properties:
            blob: {$ref: "#/components/schemas/BlobName"}
    Download:
      type: object
      description: GET `url` within 15 minutes, and check what arrives against the blob's name.
      required: [url, expires_at]
      properties:
        url: {type: string, format: uri}
        expires_at: {$ref: "#/components/schemas/Time"}

    Tenant:
      type: object
      required: [tenant, paused, counts, oldest_queued_at]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        paused: {type: boolean}
        max_running: {type: integer, description: The most jobs that it may have in flight. Absent if there is no cap.}
        counts: {$ref: "#/components/schemas/Counts"}
        oldest_queued_at:
          description: When the job that has waited longest fell due, or came back from its last attempt. Null if none is due.
          allOf: [{$ref: "#/components/schemas/TimeOrNull"}]
        unmatched:
          type: array
          description: The due jobs that no live runner can take which polls this tenant and is neither paused nor sick. Absent in a list.
          maxItems: 200
          items: {$ref: "#/components/schemas/Unmatched"}
    Counts:
      type: object
      required: [queued, leased, running]
      properties:
        queued: {$ref: "#/components/schemas/Count"}
        leased: {$ref: "#/components/schemas/Count"}
        running: {$ref: "#/components/schemas/Count"}
    Unmatched:
      type: object
      required: [executor, labels, count, lane, waiting]
      properties:
        executor: {type: string}
        labels: {type: array, items: {type: string}}
        type: {type: string, description: Absent for jobs without one.}
        count: {$ref: "#/components/schemas/Count"}
        lane: {type: string, description: "Stands for the labels and the type, to list these jobs by."}
        waiting: {$ref: "#/components/schemas/Waiting"}
    Overview:
      type: object
      required: [counts, tenants, stuck, stale_targets, failures]
      properties:
        swept_at: {type: string, format: date-time, description: "The time of the last sweep, or up to 2 minutes before it. Absent until the first."}
        stale: {type: boolean, description: "`swept_at` is absent or more than 5 minutes ago, so what is said of jobs is out of date."}
        counts: {$ref: "#/components/schemas/Counts"}
        tenants: {type: array, maxItems: 5000, items: {$ref: "#/components/schemas/TenantSummary"}, description: The one whose job has waited longest first.}
        truncated: {type: boolean, description: There are more tenants than are listed.}
        stuck: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/StuckJobs"}, description: "The largest groups first, and at most 5 of a tenant."}
        more_stuck: {type: integer, description: The jobs of the groups that `stuck` has no room for.}
        stale_targets: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/StaleTarget"}, description: Those that have been stale longest.}
        more_stale_targets: {type: integer, description: Those that `stale_targets` has no room for.}
        failures: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/FailedJob"}, description: "The latest of the last 24 hours, latest first."}
        runners: {$ref: "#/components/schemas/RunnerSummary"}
    TenantSummary:
      type: object
      required: [tenant, paused, counts, oldest_queued_at, failed]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        paused: {type: boolean}
        counts: {$ref: "#/components/schemas/Counts"}
        oldest_queued_at: {$ref: "#/components/schemas/TimeOrNull"}
        failed: {type: integer, description: "Jobs that ended as failed or expired in the last 24 hours, and have not been retried."}
        failed_since: {type: string, format: date-time, description: When the first of them ended. The filter of this name lists them.}
    StuckJobs:
      allOf:
        - {$ref: "#/components/schemas/Unmatched"}
        - type: object
          required: [tenant, job_ids]
          properties:
            tenant: {$ref: "#/components/schemas/TenantID"}
            job_ids: {type: array, maxItems: 3, items: {type: string}, description: The first in line.}
    FailedJob:
      type: object
      required: [tenant, job_id, status, ended_at]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        job_id: {type: string}
        status: {type: string, enum: [failed, expired]}
        ended_at: {$ref: "#/components/schemas/Time"}
        error: {type: string, description: Of its last attempt. Absent for an auditor.}
    RunnerSummary:
      type: object
      description: Only for an admin.
      required: [live, able, sick]
      properties:
        live: {type: integer, description: "Seen in the last 5 minutes, with no goodbye since."}
        able: {type: integer, description: "Of those, the ones that are neither paused nor sick."}
        sick: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/SickRunner"}}
    SickRunner:
      type: object
      required: [runner_id, credential, why]
      properties:
        runner_id: {type: string}
        credential: {type: string}
        why: {type: string}
    Backlog:
      type: object
      required: [due, runners]
      properties:
        due: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/DueJobs"}, description: Those with the most jobs first.}
        runners: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/RunnerGroup"}, description: Those with the most free slots first.}
        truncated: {type: boolean, description: There are more kinds of job or runner than were looked at.}
    DueJobs:
      type: object
      description: Jobs that could be leased now. Those of a paused tenant, behind a concurrency key or past a cap are left out.
      required: [executor, labels, type, count, free_slots]
      properties:
        executor: {type: string}
        labels: {type: array, items: {type: string}}
        type: {type: string}
        count: {$ref: "#/components/schemas/Count"}
        more: {type: boolean, description: "Counting stopped at 1,000 in some tenant."}
        free_slots: {type: integer, description: On the runners that can take these jobs. A runner counts for each kind that it can take.}
    RunnerGroup:
      type: object
      description: Live runners that are alike, and neither paused nor sick.
      required: [executor, labels, count, free_slots]
      properties:
        executor: {type: string}
        labels: {type: array, items: {type: string}}
        types: {type: array, items: {type: string}, description: Absent if they take any.}
        count: {$ref: "#/components/schemas/Count"}
        free_slots: {$ref: "#/components/schemas/Count"}
    TenantPatch:
      type: object
      additionalProperties: false
      minProperties: 1
      properties:
        paused: {type: boolean}
        max_running: {type: integer, minimum: 0, maximum: 10000, description: 0 is no cap.}
        if_max_running: {type: integer, minimum: 0, description: "The cap that you have seen. 409 if it is now neither that nor `max_running`."}
    Runner:
      type: object
      required: [runner_id, credential, token, executor, labels, slots, tenants, version, state, paused, jobs, failures]
      properties:
        runner_id: {type: string}
        credential: {type: string, description: "A token's id, or `static-runner`."}
        executor: {type: string}
        labels: {type: array, items: {type: string}}
        types: {type: array, items: {type: string}, description: Absent if it takes any.}
        slots: {type: integer, description: How many jobs it can hold at once.}
        last_seen_at: {type: string, format: date-time, description: Right to 2 minutes. A busy runner counts as seen. Absent for a paused runner that has been silent for 7 days.}
        token: {type: string, description: "A scoped token's name, or the first 8 hex of a static one's SHA-256."}
        tenants: {type: array, items: {type: string}, description: "Those that it polls, or `*`."}
        version: {type: string}
        sandbox: {type: string, description: "What confines its jobs, in its own words, such as `files, sockets, signals` or `none`."}
        state: {type: string, enum: [stopped, gone, draining, paused, sick, busy, idle], description: "The first that applies. After a goodbye it is draining while it holds jobs, and then stopped. Gone is 5 minutes unseen."}
        paused: {type: boolean}
        sick: {type: string, description: "Why, in its own words."}
        jobs: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/RunnerJob"}}
        failures: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/RunnerFailure"}, description: "The last, oldest first."}
    RunnerJob:
      type: object
      required: [tenant, job_id, started_at]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        job_id: {type: string}
        started_at: {$ref: "#/components/schemas/Time"}
    RunnerFailure:
      type: object
      required: [tenant, job_id, at, outcome]
      properties:
        tenant: {$ref: "#/components/schemas/TenantID"}
        job_id: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        outcome: {type: string, enum: [failed, lapsed]}
        error: {type: string, maxLength: 200}
    RunnerPatch:
      type: object
      additionalProperties: false
      required: [runner_id, paused]
      properties:
        runner_id: {$ref: "#/components/schemas/Name"}
        credential: {type: string, minLength: 1, maxLength: 512, description: "The runner's. Without it, an id that runners with different tokens have is a 409."}
        paused: {type: boolean}
    SweepReport:
      type: object
      required: [requeued, expired, cancelled]
      properties:
        requeued: {$ref: "#/components/schemas/Count"}
        expired: {$ref: "#/components/schemas/Count"}
        cancelled: {$ref: "#/components/schemas/Count"}
        unfinished: {type: integer, minimum: 1, description: The tenants that it failed on or had no time for. Absent if none.}
        bus_error: {type: string, description: "Why the event bus did not take the events. Absent if it did, or there is none."}

    LeaseBatchRequest:
      allOf:
        - {$ref: "#/components/schemas/LeaseRequest"}
        - type: object
          required: [max]
          properties:
            max: {type: integer, minimum: 1, maximum: 100}
    JobRef:
      type: object
      additionalProperties: false
      required: [job_id]
      properties:
        job_id: {type: string}
    RetryAck:
      type: object
      required: [retried]
      properties:
        retried: {type: boolean}
    Leases:
      type: object
      required: [items]
      properties:
        items: {type: array, minItems: 1, maxItems: 100, items: {$ref: "#/components/schemas/Lease"}}

    EventType:
      type: string
      enum: [job.ended, job.cancel_requested, job.retried, findings.triaged, target.deleted, target.retired, target.branch_named,
        tenant.paused, tenant.resumed, tenant.limited, tenant.deleted, runner.paused, runner.resumed, token.created, token.revoked, token.narrowed,
        target.stale, schedule.created, schedule.changed, schedule.paused, schedule.resumed, schedule.deleted, schedule.run_requested,
        rule.added, rule.replaced, rule.removed, rule.narrowed]
    Event:
      type: object
      description: Which of the optional fields it has depends on its type.
      required: [id, type, at]
      properties:
        id: {type: string, description: The same wherever the event is delivered.}
        type: {$ref: "#/components/schemas/EventType"}
        at: {$ref: "#/components/schemas/Time"}
        tenant: {$ref: "#/components/schemas/TenantID"}
        by: {$ref: "#/components/schemas/Actor"}
        job_id: {type: string}
        job_type: {type: string}
        proposal: {$ref: "#/components/schemas/ProposalName"}
        branch: {type: string}
        scanner: {type: string}
        schedule: {type: string}
        target_id: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        findings_summary: {$ref: "#/components/schemas/FindingsSummary"}
        tests_summary: {$ref: "#/components/schemas/TestsSummary"}
        new_findings: {$ref: "#/components/schemas/NewFindings"}
        waited_secs: {type: number, description: "Due but not leased, since it was enqueued or last retried."}
        ran_secs: {type: number, description: In all attempts since then. One that lapsed ran until its last heartbeat.}
        finding_ids: {type: array, items: {type: string}}
        triage: {$ref: "#/components/schemas/Triage"}
        until: {$ref: "#/components/schemas/Time"}
        note: {type: string}
        max_running: {type: integer}
        runner_id: {type: string}
        token_id: {type: string}
        token_name: {type: string}
        rule: {$ref: "#/components/schemas/Rule"}
        role: {$ref: "#/components/schemas/Role"}
    Actor:
      type: object
      description: The token that something was done with.
      required: [name, id]
      properties:
        name: {type: string}
        id: {type: string}
    EventPage:
      type: object
      required: [items, next_cursor, more]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next_cursor: {type: string, description: Always there. Come back with it.}
        more: {type: boolean, description: There is more to read at once.}

    Identity:
      type: object
      required: [id, name, role, tenants, operations]
      properties:
        id: {type: string, description: "A scoped token's id, `static-admin` or `static-runner`."}
        name: {type: string, description: "For a static token, the same as `id`."}
        role: {$ref: "#/components/schemas/Role"}
        tenants: {type: array, items: {type: string}, description: 'Tenant ids, or `["*"]`.'}
        targets: {$ref: "#/components/schemas/TargetGlobs"}
        expires_at: {type: string, format: date-time, description: Absent if it never does.}
        operations: {type: array, items: {type: string}, description: The `operationId` of each operation that the role may call.}
    LoginRequest:
      type: object
      additionalProperties: false
      required: [id_token]
      properties:
        id_token: {type: string, minLength: 1, maxLength: 32768}
    LoginProvider:
      type: object
      required: [issuer, client_id]
      properties:
        issuer: {type: string}
        client_id: {type: string}
    RuleRequest:
      type: object
      description: It needs `claims` or `tenant_claim`, and exactly one of `tenants` and `tenant_claim`.
      required: [issuer, role]
      properties:
        issuer: {type: string, description: One of the deployment's issuers.}
        audience: {type: string, description: "Absent means the client id at the issuer where people sign in, and else `werkbank`."}
        claims:
          type: object
          description: >-
            For each claim that must match, a glob in which `*` is any text. One matching item of a list is enough.
            A rule for github.com or gitlab.com must give the id of a repository or of its owner.
          maxProperties: 16
          additionalProperties: {type: string, minLength: 1, maxLength: 512}
        role: {$ref: "#/components/schemas/Role"}
        tenants: {type: array, maxItems: 100, items: {type: string}, description: "Tenant ids, or `*` alone for all."}
        tenant_claim: {type: string, description: The claim that holds a tenant's id or a list of them.}
        targets: {type: array, minItems: 1, maxItems: 20, items: {type: string}, description: "Globs, for the roles `ci` and `pr`."}
    Rule:
      allOf:
        - {$ref: "#/components/schemas/RuleRequest"}
        - type: object
          required: [name, audience, created_at]
          properties:
            name: {type: string}
            created_at: {$ref: "#/components/schemas/Time"}
    TokenRequest:
      type: object
      additionalProperties: false
      required: [name, role, tenants]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        role: {$ref: "#/components/schemas/Role"}
        tenants:
          type: array
          description: Tenant ids, or `*` alone for all. An admin token must cover all.
          minItems: 1
          maxItems: 100
          items: {type: string}
        targets: {$ref: "#/components/schemas/TargetGlobs"}
        expires_at: {type: string, format: date-time, description: A time in the future. Absent means never.}
    Token:
      type: object
      required: [id, name, role, tenants, created_at]
      properties:
        id: {type: string}
        token: {type: string, description: "The secret, shown only at creation."}
        name: {type: string}
        shown_as: {type: string, description: "Set if an earlier token had the same name: the name and the id, as events, histories and `GET /me` show it."}
        role: {$ref: "#/components/schemas/Role"}
        tenants: {type: array, items: {type: string}}
        targets: {$ref: "#/components/schemas/TargetGlobs"}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
