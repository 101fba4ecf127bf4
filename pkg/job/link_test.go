package job

import (
	"fmt"
	"strings"
	"testing"
)

func jobsOf(t *testing.T, definitions ...string) []*Job {
	t.Helper()
	var jobs []*Job
	for i, keys := range definitions {
		j := mustParse(t, "{command: x, "+keys+"}")[0]
		j.Source.File = fmt.Sprint(i, ".yaml")
		jobs = append(jobs, j)
	}
	return jobs
}

func TestANeededJobMovesInStep(t *testing.T) {
	jobs := jobsOf(t, "name: a, schedule: '@daily'", "name: b, needs: a", "name: c, schedule: '@daily'", "name: d, needs: [b, c]", "name: e")
	linked, errs := MarkNeeded(jobs), CheckTogether(jobs)
	if len(errs) > 0 || !linked[0].Spec.Shape.InStep || jobs[0].Spec.Shape.InStep || linked[4] != jobs[4] {
		t.Errorf("got %v, %+v", errs, linked[0])
	}
}

func TestErrorsBetweenJobs(t *testing.T) {
	for _, c := range []struct {
		want string
		jobs []string
	}{
		{`1.yaml:1:1: the job "a" is already defined at 0.yaml:1`, []string{"name: a", "name: a"}},
		{`1.yaml:1:23: needs: unknown job "exprot"; did you mean "export"?`, []string{"name: export", "name: b, needs: exprot"}},
		{"a cycle, a -> a;", []string{"name: a, needs: a"}},
		{"a cycle, c -> a -> b -> c;", []string{"name: a, needs: b", "name: b, needs: c", "name: c, needs: a", "name: d"}},
		{"a has shards: every_host", []string{"name: a, shards: every_host", "name: b, needs: a"}},
		{`b runs at "@daily" in UTC, but c runs only when triggered`,
			[]string{"name: a, schedule: '@daily'", "name: b, needs: a", "name: c", "name: d, needs: [b, c]"}},
		{"must share a schedule",
			[]string{"name: a, schedule: '@daily'", "name: b, schedule: '@daily', timezone: Asia/Tokyo", "name: c, needs: [a, b]"}},
	} {
		errs := CheckTogether(jobsOf(t, c.jobs...))
		if len(errs) != 1 || !strings.Contains(errs[0].Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.jobs, errs, c.want)
		}
	}
}
