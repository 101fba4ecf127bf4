package importer

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/schedule"
)

// convertWork sets the command or the request. A config node of 3.x names no
// type, so there the properties tell.
func (e *elasticJob) convertWork(j *job.Job) {
	class := e.take("elasticJobClass", "jobClass")
	kind := e.take("elasticJobType", "jobType")
	script := e.take("props.script.command.line", "scriptCommandLine")
	url := e.take("props.http.uri", "props.http.url")
	switch typed := strings.ToUpper(strings.TrimSpace(kind.value)); {
	case typed == "SCRIPT" || typed == "" && script.value != "":
		e.convertScript(j, script)
	case typed == "HTTP" || typed == "" && url.value != "":
		e.convertHTTP(j, url)
	case class.value != "":
		e.refuse(class.at, "it runs the Java class %s; give the class a main method or an HTTP endpoint, and write a job for that", class.value)
	case typed != "":
		e.refuse(kind.at, "the type %s runs inside Java; only SCRIPT and HTTP jobs can be imported", kind.value)
	default:
		e.refuse(e.at, "it has no script.command.line or http.uri, so it runs a Java class; give the class a main method or an HTTP endpoint, and write a job for that")
	}
}

func (e *elasticJob) convertScript(j *job.Job, line setting) {
	argv, ok := splitCommandLine(line.value)
	if !ok {
		e.refuse(line.at, "%s is empty, or has a quote that is not closed", line.key)
		return
	}
	j.Command, j.JSONArgument = &job.Command{Argv: argv}, true
	if strings.Contains(argv[0], "/") && !path.IsAbs(argv[0]) {
		e.note(line.at, "the program's path is relative; set dir to the folder that the application ran in")
	}
	if slices.ContainsFunc(argv[1:], func(arg string) bool { return strings.ContainsAny(arg, ` "'`) }) {
		e.note(line.at, "an argument holds a space or a quote: ElasticJob passed it with quotes around it, and ejd passes it bare")
	}
}

// splitCommandLine splits as Apache Commons Exec does for ElasticJob: no shell
// is involved, so only spaces and quotes mean anything.
func splitCommandLine(line string) (argv []string, ok bool) {
	var word strings.Builder
	var quote rune
	inWord := false
	for _, r := range strings.TrimSpace(line) + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote != 0 || r != ' ':
			word.WriteRune(r)
			inWord = true
		case inWord:
			argv, inWord = append(argv, strings.TrimSpace(word.String())), false
			word.Reset()
		}
	}
	return argv, quote == 0 && len(argv) > 0
}

func (e *elasticJob) convertHTTP(j *job.Job, url setting) {
	j.HTTP = &job.HTTP{URL: strings.TrimSpace(url.value), Method: strings.ToUpper(strings.TrimSpace(e.text("props.http.method")))}
	if j.HTTP.URL == "" || j.HTTP.Method == "" {
		e.refuse(url.at, "an HTTP job needs both http.uri and http.method in its props")
	}
	// ElasticJob sends the data with these methods only.
	if data := e.text("props.http.data"); slices.Contains([]string{"POST", "PUT", "DELETE"}, j.HTTP.Method) {
		j.HTTP.Body = data
	}
	if contentType := e.text("props.http.content.type"); contentType != "" {
		j.HTTP.Headers = map[string]string{"Content-Type": contentType}
	}
	connect := e.number("props.http.connect.timeout.milliseconds", 3000, 0, math.MaxInt32)
	read := e.number("props.http.read.timeout.milliseconds", 5000, 0, math.MaxInt32)
	if read > 0 { // zero waits for ever
		j.Timeout = time.Duration(connect+read) * time.Millisecond
	}
}

func (e *elasticJob) convertSchedule(j *job.Job) {
	if cron := e.take("cron"); strings.TrimSpace(cron.value) != "" {
		j.Spec.Schedule = "@quartz " + strings.Join(strings.Fields(cron.value), " ")
		if _, err := schedule.Parse(j.Spec.Schedule, time.UTC); err != nil {
			e.refuse(cron.at, "%v", err)
		}
	}
	if zone := e.take("timeZone"); zone.value != "" {
		j.Spec.Timezone = zoneOfOffset(strings.TrimSpace(zone.value))
		if _, err := schedule.Zone(j.Spec.Timezone); err != nil {
			e.refuse(zone.at, "%v", err)
		}
	}
}

// zoneOfOffset finds a zone that is always at one of Java's offsets, such as
// GMT+08:00. It returns any other text as it is.
func zoneOfOffset(text string) string {
	for _, layout := range []string{"GMT-07:00", "GMT-0700", "GMT-07"} {
		// Java allows an hour of one digit.
		for _, spelling := range []string{text, strings.NewReplacer("+", "+0", "-", "-0").Replace(text)} {
			t, err := time.Parse(layout, spelling)
			if err != nil {
				continue
			}
			switch _, seconds := t.Zone(); {
			case seconds == 0:
				return "UTC"
			case seconds%3600 == 0:
				return fmt.Sprintf("Etc/GMT%+d", -seconds/3600) // these names count westwards
			}
			return cmp.Or(map[string]string{
				"+03:30": "Asia/Tehran", "+04:30": "Asia/Kabul", "+05:30": "Asia/Kolkata", "+05:45": "Asia/Kathmandu",
				"+06:30": "Asia/Yangon", "+08:45": "Australia/Eucla", "+09:30": "Australia/Darwin", "-09:30": "Pacific/Marquesas",
			}[t.Format("-07:00")], text)
		}
	}
	return text
}

func (e *elasticJob) convertShards(j *job.Job) {
	j.Spec.Shape.Shards = e.number("shardingTotalCount", 0, 1, job.MaxShards)
	parameters := e.take("shardingItemParameters")
	for pair := range strings.SplitSeq(parameters.value, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, found := strings.Cut(pair, "=")
		index, err := strconv.Atoi(strings.TrimSpace(key))
		switch {
		case !found || err != nil || index < 0:
			e.refuse(parameters.at, "%s must look like 0=a,1=b", parameters.key)
		case index >= j.Spec.Shape.Shards:
			e.note(parameters.at, "there is no shard %d, so its parameter is dropped", index)
		default:
			if j.ShardParams == nil {
				j.ShardParams = make([]string, j.Spec.Shape.Shards)
			}
			j.ShardParams[index] = strings.TrimSpace(value)
		}
	}

	// 3.x names a type, and 2.x a class.
	strategy := e.take("jobShardingStrategyType", "jobShardingStrategyClass")
	switch name := strings.TrimSpace(strategy.value); strings.ToUpper(name[strings.LastIndex(name, ".")+1:]) {
	case "", "SINGLE_SHARDING_BALANCE":
	case "AVG_ALLOCATION", "AVERAGEALLOCATIONJOBSHARDINGSTRATEGY":
		j.Spec.Strategy = job.Average
	case "ODEVITY", "ODEVITYSORTBYNAMEJOBSHARDINGSTRATEGY":
		j.Spec.Strategy = job.Odevity
	case "ROUND_ROBIN", "ROTATESERVERBYNAMEJOBSHARDINGSTRATEGY":
		j.Spec.Strategy = job.RoundRobin
	default:
		e.note(strategy.at, "ejd has no strategy %s, and uses balanced", name)
	}
}
