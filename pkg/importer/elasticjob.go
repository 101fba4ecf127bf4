package importer

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"ejd/pkg/job"
)

// ElasticJob reads a Spring Boot configuration, as YAML or properties, or job
// configurations as ElasticJob keeps them in ZooKeeper: JSON in 2.x, YAML in 3.x.
func ElasticJob(file string, r io.Reader, o Options) (Result, error) {
	text, err := readText(file, r)
	if err != nil {
		return Result{}, err
	}
	documents, err := readDocuments(file, text)
	if err != nil {
		return Result{}, err
	}
	c := newCollector(o)
	jobs := c.springJobs(documents)
	for _, d := range documents {
		if e := storedJob(d); e != nil {
			jobs = append(jobs, e)
		} else if i := slices.IndexFunc(d, func(s setting) bool { return relaxed(s.key) == "shardingtotalcount" }); i >= 0 {
			c.leaveOut(d[i].at, "this job's configuration has no jobName; add one")
		}
	}
	if len(jobs) == 0 && len(c.findings) == 0 {
		return Result{}, fmt.Errorf("%s holds no ElasticJob job; expected keys under elasticjob.jobs, or a job's config node with its jobName", file)
	}
	for _, e := range jobs {
		c.addElasticJob(e)
		if err := c.checkCount(file); err != nil {
			return Result{}, err
		}
	}
	result := c.result()
	slices.SortStableFunc(result.Notes, func(a, b Note) int { return cmp.Compare(a.Place.Line, b.Place.Line) })
	return result, nil
}

// elasticJob is one job's settings. Reading a setting removes it, so that what
// is left at the end is what was not carried over.
type elasticJob struct {
	name         string
	at           Place
	disabled     bool               // by something other than its own setting
	settings     map[string]setting // by relaxed key
	placeholders placeholders       // nil outside Spring

	notes   []Note
	refusal *Note // the first reason to leave the job out
}

// storedJob reads a config node. It returns nil for any other document.
func storedJob(d document) *elasticJob {
	e := &elasticJob{settings: map[string]setting{}}
	for _, s := range d {
		e.set(s)
	}
	name, ok := e.settings["jobname"]
	if !ok || name.value == "" {
		return nil
	}
	e.name, e.at = e.text("jobName"), name.at
	return e
}

func (e *elasticJob) set(s setting) {
	key := s.key
	if strings.ContainsAny(key, "[]") {
		key = strings.NewReplacer(".[", ".", "[", ".", "]", "").Replace(key)
	}
	e.settings[relaxed(key)] = s
}

func (e *elasticJob) note(at Place, format string, args ...any) {
	e.notes = append(e.notes, Note{Place: at, Message: e.name + ": " + fmt.Sprintf(format, args...)})
}

func (e *elasticJob) refuse(at Place, format string, args ...any) {
	if e.refusal == nil {
		e.refusal = &Note{Place: at, Message: e.name + ": " + fmt.Sprintf(format, args...), LeftOut: true}
	}
}

// take reads a setting that versions of ElasticJob know by any of the keys.
func (e *elasticJob) take(keys ...string) setting {
	found := setting{key: keys[0], at: e.at}
	for _, key := range keys {
		if s := e.settings[relaxed(key)]; s.value != "" {
			found = s
		}
		delete(e.settings, relaxed(key))
	}
	if e.placeholders == nil {
		return found
	}
	value, defaulted, err := e.placeholders.expand(found.value)
	if err != nil {
		e.refuse(found.at, "%s: %v", found.key, err)
	}
	for _, key := range defaulted {
		e.note(found.at, "%s takes the default of ${%s}; check that the application did too", found.key, key)
	}
	found.value = value
	return found
}

func (e *elasticJob) text(keys ...string) string { return e.take(keys...).value }

func (e *elasticJob) flag(key string) bool {
	s := e.take(key)
	switch strings.ToLower(strings.TrimSpace(s.value)) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0", "":
	default:
		e.refuse(s.at, "%s must be true or false", s.key)
	}
	return false
}

func (e *elasticJob) number(key string, fallback, least, most int) int {
	s := e.take(key)
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(s.value), strconv.Itoa(fallback)))
	if err != nil || n < least || n > most {
		e.refuse(s.at, "%s must be a whole number from %d to %d", s.key, least, most)
		return least
	}
	return n
}

func (c *collector) addElasticJob(e *elasticJob) {
	j := c.newJob()
	e.convert(j)
	if e.refusal != nil {
		c.report(*e.refusal)
		return
	}
	j.Name = c.names.unique(c.options.Prefix+cmp.Or(slug(e.name), "job"), "")
	if j.Name != e.name {
		e.note(e.at, "it is named %s here, which is also the jobName that it is told", j.Name)
	}
	c.add(e.at, j, e.notes)
}

// noteLeftovers names each setting that had an effect and has no counterpart.
func (e *elasticJob) noteLeftovers() {
	// These tune ElasticJob's own machinery, or select its default behaviour.
	idle := []string{
		"monitorexecution", "monitorport", "maxtimediffseconds", "reconcileintervalminutes", "overwrite", "label", "jobbootstrapbeanname",
		"jobexecutorservicehandlertype", "jobexecutorthreadpoolsizeprovidertype", "jobproperties.executorservicehandler",
	}
	harmless := []string{"", "false", "LOG", "IGNORE", "THROW", "com.dangdang.ddframe.job.executor.handler.impl.DefaultJobExceptionHandler"}
	var left []setting
	for key, s := range e.settings {
		if !slices.Contains(idle, key) && !slices.Contains(harmless, s.value) {
			left = append(left, s)
		}
	}
	slices.SortFunc(left, func(a, b setting) int { return cmp.Or(cmp.Compare(a.at.Line, b.at.Line), cmp.Compare(a.key, b.key)) })
	for _, s := range left {
		e.note(s.at, "%s is not carried over%s", s.key, counterpart(relaxed(s.key)))
	}
}

func counterpart(key string) string {
	switch {
	case strings.HasPrefix(key, "joblistenertypes"):
		return "; use before and after"
	case strings.HasPrefix(key, "jobextraconfigurations"):
		return "; `ejd history` traces every run"
	case strings.Contains(key, "handler"):
		return "; give the agent a notifier"
	}
	return ""
}

// convert fills in j, or refuses.
func (e *elasticJob) convert(j *job.Job) {
	e.convertWork(j)
	e.convertSchedule(j)
	e.convertShards(j)
	j.Description, j.Parameter = e.text("description"), e.text("jobParameter")
	j.Spec.Failover = e.flag("failover")
	j.Spec.Disabled = e.flag("disabled") || e.disabled
	if !e.flag("misfire") {
		j.Spec.Misfire = job.MisfireSkip
	}
	e.noteLeftovers()
}
