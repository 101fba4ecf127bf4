openapi: 3.0.3
info:
  title: ejd
  version: "1"
  description: |
    The API that the ejd command and the dashboard use. Any agent answers for the whole cluster.
    It is served on the control socket, where the file's mode decides who may ask, and on
    http.listen, where it needs the token. An order has taken effect when it is answered.
servers:
  - url: /
security:
  - token: []
paths:
  /healthz:
    get:
      summary: Whether this agent can do its work
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /metrics:
    get:
      summary: Metrics for Prometheus
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /api/v1/ping:
    get:
      summary: Answer at once, to show that the agent is there
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/status:
    get:
      summary: Problems, agents and jobs
      parameters:
        - {name: job, in: query, schema: {type: string}, description: "Only this job"}
        - {name: detail, in: query, schema: {type: string, enum: [shards, summary, outline, problems, agents], default: shards}, description: "summary lists no shard; outline does not look at them; problems lists no job; agents does not look at them"}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/history:
    get:
      summary: Ended attempts and missed slots from every agent, newest first
      parameters:
        - {name: job, in: query, schema: {type: string}, description: "Only this job"}
        - {name: run, in: query, schema: {type: string}, description: "Only this run"}
        - {name: shard, in: query, schema: {type: integer, minimum: 0}, description: "Only this shard"}
        - {name: failed, in: query, schema: {type: boolean}, description: "Only results other than ok"}
        - {name: since, in: query, schema: {type: string, format: date-time}, description: "Only what ended since"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 50}, description: "The most entries to give"}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/runs/{run}:
    get:
      summary: One run, as far as it has come
      parameters:
        - {$ref: "#/components/parameters/job"}
        - {$ref: "#/components/parameters/run"}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/runs/{run}/output:
    get:
      summary: What was kept of an ended attempt's output
      parameters:
        - {$ref: "#/components/parameters/job"}
        - {$ref: "#/components/parameters/run"}
        - {$ref: "#/components/parameters/ranOn"}
        - {$ref: "#/components/parameters/shard"}
        - {$ref: "#/components/parameters/step"}
        - {$ref: "#/components/parameters/host"}
        - {$ref: "#/components/parameters/attempt"}
        - {$ref: "#/components/parameters/claim"}
        - {name: tail, in: query, schema: {type: integer, minimum: 0, maximum: 1048576}, description: "Only this many bytes from the end"}
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/runs/{run}/outputs:
    get:
      summary: The whole outputs of many shards that one agent ran, up to 1 MiB in all
      parameters:
        - {$ref: "#/components/parameters/job"}
        - {$ref: "#/components/parameters/run"}
        - {name: agent, in: query, required: true, schema: {type: string}, description: "The agent that ran them"}
        - {$ref: "#/components/parameters/host"}
        - {name: attempts, in: query, schema: {type: string, example: "0.1,3.1,3.2"}, description: "Up to 256 pairs of a shard's index and an attempt's number"}
      responses:
        "200":
          description: One item for each attempt. It is null for one that did not fit or cannot be read, which `output` gives or explains
          content: {application/json: {schema: {type: array, items: {type: string, format: byte, nullable: true}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/runs/{run}/live:
    get:
      summary: The next part of a running attempt's output
      parameters:
        - {$ref: "#/components/parameters/job"}
        - {$ref: "#/components/parameters/run"}
        - {$ref: "#/components/parameters/ranOn"}
        - {$ref: "#/components/parameters/shard"}
        - {$ref: "#/components/parameters/step"}
        - {$ref: "#/components/parameters/host"}
        - {$ref: "#/components/parameters/attempt"}
        - {$ref: "#/components/parameters/claim"}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}, description: "The next of the previous answer"}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Chunk"}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/doctor:
    get:
      summary: Check this agent's host
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Check"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/dump:
    get:
      summary: Every node of the registry, by its path
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/DumpedNode"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/dashboard:
    get:
      summary: The address that signs a browser in
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {type: object, required: [url], properties: {url: {type: string}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/openapi.yaml:
    get:
      summary: This file
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/trigger:
    post:
      summary: Queue one more run
      parameters:
        - {$ref: "#/components/parameters/job"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Trigger"}}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/retry:
    post:
      summary: Queue again what did not end ok in the latest run. With nothing to retry there is no run_id
      parameters:
        - {$ref: "#/components/parameters/job"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/disable:
    post:
      summary: Start no new runs
      parameters:
        - {$ref: "#/components/parameters/job"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Scope"}}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/enable:
    post:
      summary: Undo disable
      parameters:
        - {$ref: "#/components/parameters/job"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Scope"}}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/stop:
    post:
      summary: End what is running, of the job or of one shard, and wait for its processes to be gone
      parameters:
        - {$ref: "#/components/parameters/job"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Scope"}}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/reshard:
    post:
      summary: Assign the job's shards afresh
      parameters:
        - {$ref: "#/components/parameters/job"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/reset:
    post:
      summary: Count the job's slots from now
      parameters:
        - {$ref: "#/components/parameters/job"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/jobs/{job}/remove:
    post:
      summary: Forget a job that no online agent offers
      parameters:
        - {$ref: "#/components/parameters/job"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/agents/{agent}/drain:
    post:
      summary: Assign the agent's shards to others
      parameters:
        - {$ref: "#/components/parameters/agent"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/agents/{agent}/undrain:
    post:
      summary: Undo drain
      parameters:
        - {$ref: "#/components/parameters/agent"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/agents/{agent}/forget:
    post:
      summary: Forget an offline agent, and free its claims
      parameters:
        - {$ref: "#/components/parameters/agent"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/reshard:
    post:
      summary: Assign every job's shards afresh
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Failure"}
  /api/v1/reload:
    post:
      summary: Read this agent's job files now
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Reload"}}}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Reloaded"}}}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "It is in the address that `ejd dashboard` prints"}
  parameters:
    job: {name: job, in: path, required: true, schema: {type: string}}
    agent: {name: agent, in: path, required: true, schema: {type: string}}
    run: {name: run, in: path, required: true, schema: {type: string}, description: "A run's id. Where a whole run is meant, `latest` serves too"}
    ranOn: {name: agent, in: query, required: true, schema: {type: string}, description: "This and the next five are fields of the attempt's Entry"}
    shard: {name: shard, in: query, schema: {type: integer, minimum: -1, default: 0}}
    step: {name: step, in: query, schema: {type: string}}
    host: {name: host, in: query, schema: {type: string}}
    attempt: {name: attempt, in: query, schema: {type: integer, minimum: 0, default: 1}}
    claim: {name: token, in: query, schema: {type: integer, format: int64}}
  responses:
    Receipt:
      description: The order has taken effect
      content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
    Text:
      description: Text, or whatever bytes a command wrote
      content: {text/plain: {schema: {type: string}}}
    Failure:
      description: |
        400: the request makes no sense. 401: no token, or a wrong one. 404: no such job, agent,
        shard, run or output. 409: not in the cluster's present state. 413: the body is over 64 KiB.
        503: the registry or an agent could not be asked.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}
  schemas:
    Status:
      type: object
      required: [time, leader, agents, jobs, problems, notes]
      properties:
        time: {type: string, format: date-time}
        leader: {type: string, description: "Empty when no agent leads"}
        partial: {type: boolean, description: "The registry is out of reach, and this is what one agent knows"}
        agents: {type: array, items: {$ref: "#/components/schemas/AgentStatus"}}
        jobs: {type: array, items: {$ref: "#/components/schemas/JobStatus"}}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}, description: "These need a person"}
        notes: {type: array, items: {$ref: "#/components/schemas/Problem"}, description: "These need nobody yet"}
    AgentStatus:
      type: object
      required: [name, host, online, drained, running, shards]
      properties:
        name: {type: string}
        host: {type: string}
        online: {type: boolean}
        drained: {type: boolean}
        leaving: {type: boolean}
        skewed: {type: boolean}
        silent: {type: boolean, description: "It is online but did not answer, so running is unknown"}
        running: {type: integer}
        shards: {type: integer, description: "Assigned to it, of the jobs that the status covers"}
        labels: {type: object, additionalProperties: {type: string}}
        peer: {type: string}
        release: {type: string}
    JobStatus:
      type: object
      required: [name, schedule, timezone, disabled, next, revision, state, total, running, last, owners, shards]
      properties:
        name: {type: string}
        description: {type: string}
        schedule: {type: string}
        timezone: {type: string}
        needs: {type: array, items: {type: string}}
        every_host: {type: boolean}
        disabled: {type: boolean}
        disabled_on: {type: array, items: {type: string}}
        next: {type: string, format: date-time, nullable: true, description: "In the job's zone"}
        revision: {type: integer, format: int64, description: "Rises with every order and every change of settings"}
        state: {type: string, enum: [idle, waiting, running, paused, disabled], description: "The busiest of its shards' and steps'"}
        why: {type: string}
        total: {type: integer}
        running: {type: integer}
        disabled_shards: {type: integer}
        failed: {type: integer, description: "Shards whose last result is not ok"}
        last: {allOf: [{$ref: "#/components/schemas/Ending"}], nullable: true, description: "The latest last result that went wrong, or else that was missed, or else the latest"}
        owners: {type: array, items: {type: string}}
        shards: {type: array, items: {$ref: "#/components/schemas/ShardStatus"}}
        steps: {$ref: "#/components/schemas/ShardStatus"}
    ShardStatus:
      type: object
      required: [index, owner, state, last]
      properties:
        index: {type: integer}
        owner: {type: string, description: "The assigned agent, even when idle"}
        state: {type: string, enum: [idle, waiting, running, paused, disabled]}
        why: {type: string, description: "What keeps it from running, or its run from ending"}
        current: {$ref: "#/components/schemas/Current"}
        last: {allOf: [{$ref: "#/components/schemas/Ending"}], nullable: true}
    Current:
      type: object
      required: [run_id, attempt, agent, scheduled_at, started_at]
      properties:
        run_id: {type: string}
        step: {type: string, enum: [before, after]}
        attempt: {type: integer}
        agent: {type: string}
        scheduled_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time}
    Ending:
      type: object
      required: [run_id, attempt, agent, scheduled_at, ended_at, result, exit_code]
      properties:
        run_id: {type: string}
        step: {type: string, enum: [before, after]}
        attempt: {type: integer}
        agent: {type: string}
        scheduled_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        result: {type: string, enum: [ok, failed, timeout, stopped, lost, missed]}
        exit_code: {type: integer, nullable: true}
        reason: {type: string}
    Problem:
      type: object
      required: [kind, message]
      properties:
        kind: {type: string, enum: [registry, no_leader, agent, offline, silent, stranded, differ, removed, future, held, sealed]}
        message: {type: string}
        job: {type: string}
        agent: {type: string}
    History:
      type: object
      required: [entries, absent]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        absent: {type: array, items: {$ref: "#/components/schemas/Absence"}}
    Absence:
      type: object
      required: [agent, reason]
      properties:
        agent: {type: string, description: "Empty when the agents could not be listed"}
        reason: {type: string}
    Entry:
      type: object
      required: [job, run_id, shard, total, attempt, agent, cause, scheduled_at, started_at, ended_at, result, exit_code, reason, final, output_size]
      properties:
        job: {type: string}
        run_id: {type: string}
        shard: {type: integer, description: "-1 for a step, and for a whole run that was missed"}
        step: {type: string, enum: [before, after]}
        host: {type: string, description: "Whose record it is, for a job that runs on every host"}
        total: {type: integer}
        attempt: {type: integer, description: "0 for a missed slot"}
        agent: {type: string}
        cause: {type: string}
        token: {type: integer, format: int64}
        scheduled_at: {type: string, format: date-time}
        count: {type: integer, format: int64, description: "How many slots were missed, from first_at to scheduled_at"}
        first_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time, nullable: true}
        ended_at: {type: string, format: date-time}
        result: {type: string, enum: [ok, failed, timeout, stopped, lost, missed, ""], description: "Empty in a Run while the attempt is going"}
        exit_code: {type: integer, nullable: true}
        reason: {type: string}
        final: {type: boolean, description: "False when another attempt follows by itself"}
        output_size: {type: integer, format: int64, description: "-1 in a Run while no history has the attempt"}
    Run:
      type: object
      required: [job, run_id, scheduled_at, done, ok, single, total, running, succeeded, failed, attempts, absent]
      properties:
        job: {type: string}
        run_id: {type: string}
        scheduled_at: {type: string, format: date-time}
        done: {type: boolean, description: "Nothing more of it will start by itself"}
        ok: {type: boolean, description: "It is done, and every shard and step is known to have ended ok"}
        single: {type: boolean, description: "It is one shard, with no steps"}
        total: {type: integer}
        running: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        why: {type: string}
        attempts: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        absent: {type: array, items: {$ref: "#/components/schemas/Absence"}}
    Chunk:
      type: object
      required: [data, next, ended]
      properties:
        data: {type: string, format: byte}
        next: {type: integer, format: int64, description: "The offset to ask for next"}
        ended: {type: boolean, description: "The attempt is over, and output has what was kept"}
    Trigger:
      type: object
      properties:
        id: {type: string, description: "Requests with the same id make one run"}
        param: {type: string}
        shard: {type: integer}
        at: {type: string, format: date-time, description: "The run's slot, between 1970 and 9998. Default: now"}
        force: {type: boolean, description: "Run it even if it is disabled"}
    Scope:
      type: object
      properties:
        shard: {type: integer}
        agent: {type: string}
    Receipt:
      type: object
      required: [message]
      properties:
        message: {type: string}
        run_id: {type: string}
    Reload:
      type: object
      properties:
        force: {type: boolean, description: "Make this host's versions the active ones"}
    Reloaded:
      type: object
      required: [message, added, changed, removed, errors, differences]
      properties:
        message: {type: string}
        added: {type: array, items: {type: string}}
        changed: {type: array, items: {type: string}}
        removed: {type: array, items: {type: string}}
        errors: {type: array, items: {type: string}}
        differences: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Check:
      type: object
      required: [name, verdict, message]
      properties:
        name: {type: string}
        verdict: {type: string, enum: [ok, warn, fail]}
        message: {type: string}
    DumpedNode:
      type: object
      required: [version]
      properties:
        version: {type: integer}
        data: {description: "The node's JSON"}
        raw: {type: string, format: byte, description: "The content of a node that holds no JSON"}
