package importer

import (
	"slices"
	"strings"
	"testing"
)

const (
	settle = `
name: settle
description: 结算
schedule: "@quartz 0 0/5 9-17 ? * 2-6"
timezone: Etc/GMT-8
command: [/opt/jobs/settle.sh, --mode, full, $HOME]
json_argument: true
shards: [Beijing, "", "010"]
parameter: "1.10"
strategy: round_robin
failover: true
`
	pingHook = `
name: ping-hook
http: {url: "http://app.test/run?a=1", method: POST, headers: {Content-Type: application/json}, body: '{"a": 1}'}
timeout: 63s
misfire: skip
disabled: true
`
)

func TestEveryFormatGivesTheSameJobs(t *testing.T) {
	for name, tc := range map[string]struct{ hostZone, want string }{
		"application.yml":        {"UTC", settle + "---" + pingHook},
		"application.properties": {"UTC", settle + "---" + pingHook},
		"config-3.yaml":          {"UTC", settle},
		"config-2.json":          {"Etc/GMT-8", settle},
	} {
		t.Run(name, func(t *testing.T) {
			for _, text := range []string{sample(t, name), fromWindows(sample(t, name))} {
				r := read(t, ElasticJob, text, Options{Timezone: tc.hostZone})
				wantJobs(t, r, tc.want)
				wantNotes(t, r)
			}
		})
	}
}

func TestSeveralSavedNodes(t *testing.T) {
	script := sample(t, "config-2.json")
	const class = `{"jobName":"sync","jobClass":"com.acme.SyncJob","jobType":"SIMPLE","shardingTotalCount":1}`
	for _, text := range []string{script + "\n" + class, "[" + script + ",\n\t" + class + "]", script + "---\n" + class} {
		r := read(t, ElasticJob, text, Options{Timezone: "Etc/GMT-8"})
		wantJobs(t, r, settle)
		wantNotes(t, r, "f:3: left out: sync: it runs the Java class com.acme.SyncJob")
	}
}

func TestASavedNodeWithNoNameIsNotPassedOver(t *testing.T) {
	r := read(t, ElasticJob, sample(t, "config-2.json")+`{"jobName": null, "shardingTotalCount": 1}`, Options{Timezone: "Etc/GMT-8"})
	wantJobs(t, r, settle)
	wantNotes(t, r, "f:2: left out: this job's configuration has no jobName")
}

func TestJSONEscapes(t *testing.T) {
	r := read(t, ElasticJob, `{"jobName": "a", "scriptCommandLine": "\/bin\/x \ud83d\ude00", "shardingTotalCount": 1, "misfire": true, "cron": null}`, Options{})
	wantJobs(t, r, "{name: a, command: [/bin/x, 😀], json_argument: true}")
}

func TestWhatIsNotCarriedOverIsNamed(t *testing.T) {
	r := read(t, ElasticJob, `base: &base {elasticJobType: SCRIPT, shardingTotalCount: 1, props: {script.command.line: x}}
elasticjob:
  jobs:
    class: {elasticJobClass: com.acme.Job}
    typed: {elasticJobType: PRINT}
    cron: {<<: *base, cron: 0 0 25 * * ?}
    count: {shardingTotalCount: 0, <<: *base}
    items: {<<: *base, shardingItemParameters: "a,b"}
    quote: {<<: *base, props: {script.command.line: "x 'y"}}
    unset: {<<: *base, cron: "${CRON}"}
    loop: {<<: *base, cron: "${elasticjob.jobs.loop.cron}"}
    http: {elasticJobType: HTTP, props: {http.uri: "http://app.test"}}
    "[a b]":
      <<: *base
      jobParameter: ${MODE:fast}
      timeZome: GMT+1
      jobListenerTypes: [AUDIT]
      jobErrorHandlerType: EMAIL
      jobShardingStrategyType: MINE
`, Options{})
	wantNotes(t, r,
		"f:4: left out: class: it runs the Java class com.acme.Job",
		"f:5: left out: typed: the type PRINT",
		"f:6: left out: cron: ",
		"f:7: left out: count: shardingTotalCount must be a whole number from 1 to 10000",
		"f:8: left out: items: shardingItemParameters must look like",
		"f:9: left out: quote: props.script.command.line is empty, or has a quote",
		"f:10: left out: unset: cron: ${CRON} is not set",
		"f:11: left out: loop: cron: its placeholders refer to each other",
		"f:12: left out: http: an HTTP job needs both",
		"f:14: note: a b: it is named a-b here",
		"f:15: note: a b: jobParameter takes the default of ${MODE}",
		"f:16: note: a b: timeZome is not carried over",
		"f:17: note: a b: jobListenerTypes is not carried over; use before and after",
		"f:18: note: a b: jobErrorHandlerType is not carried over; give the agent a notifier",
		"f:19: note: a b: ejd has no strategy MINE")
	wantJobs(t, r, "{name: a-b, command: [x], json_argument: true, parameter: fast, misfire: skip}")
}

func TestSpringProfiles(t *testing.T) {
	const text = `spring.profiles.active: dev
elasticjob.jobs.a: {elasticJobType: SCRIPT, shardingTotalCount: 1, misfire: on, props.script.command.line: x}
---
spring.config.activate.on-profile: dev
elasticjob.jobs.a.shardingTotalCount: 2
---
spring.profiles: prod
elasticjob.jobs.a.shardingTotalCount: 9
`
	r := read(t, ElasticJob, text, Options{})
	wantJobs(t, r, "{name: a, command: [x], json_argument: true, shards: 2}")
	wantNotes(t, r, `f:8: note: a: these settings are for the profile "prod"`)
	wantJobs(t, read(t, ElasticJob, text, Options{Profiles: []string{"prod"}}), "{name: a, command: [x], json_argument: true, shards: 9}")
}

func TestFilesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "holds no ElasticJob job",
		"server:\n  port: 80":                "holds no ElasticJob job",
		"a: 1\nb: [":                         "not valid YAML",
		"a:\n\tb: 1":                         "f:2:1: the line is indented with a tab",
		"version: @project.version@":         "f:1:10: YAML gives a meaning to the first character",
		"// saved\n{\"jobName\": \"a\"}":     "begins with //",
		"a: &a [*a, *a]":                     "aliases expand too far",
		"\nelasticjob.jobs.a.cron=c:\\users": `f:2: \u needs four`,
		"# caf\xe9\njobName: caf\xe9":        "f:2: the line is not UTF-8",
	} {
		_, err := ElasticJob("f", strings.NewReader(text), Options{})
		wantError(t, err, want)
	}
}

func TestCommandLinesAreSplitWithoutAShell(t *testing.T) {
	got, ok := splitCommandLine(`'/opt/my app/x'  a"b"c '' x\y "d'e" > ${HOME}`)
	if want := []string{"/opt/my app/x", "abc", "", `x\y`, "d'e", ">", "${HOME}"}; !ok || !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestJavasOffsets(t *testing.T) {
	for offset, want := range map[string]string{
		"GMT+8": "Etc/GMT-8", "GMT+0800": "Etc/GMT-8", "GMT-10:00": "Etc/GMT+10", "GMT-3": "Etc/GMT+3",
		"GMT+0": "UTC", "GMT+5:30": "Asia/Kolkata", "Asia/Shanghai": "Asia/Shanghai", "GMT+01:10": "GMT+01:10",
	} {
		if got := zoneOfOffset(offset); got != want {
			t.Errorf("%s: got %s, want %s", offset, got, want)
		}
	}
}

func FuzzElasticJob(f *testing.F) {
	fuzz(f, ElasticJob, "application.yml", "application.properties", "config-2.json", "config-3.yaml")
}
