package launch

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/schedule"
)

// fallbackPath is for an agent that was started with no PATH.
const fallbackPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

type variable struct{ name, value string }

// inherit picks the few of the agent's variables that commands receive.
func inherit(environ []string) map[string]string {
	kept := map[string]string{"PATH": fallbackPath}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "LANG" || name == "TZ" || strings.HasPrefix(name, "LC_") {
			kept[name] = value
		}
	}
	return kept
}

// context returns the EJD_ variables that describe the attempt.
func (b *Builder) context(a Attempt) ([]variable, error) {
	zone, err := schedule.Zone(a.Job.Spec.Timezone)
	if err != nil {
		return nil, err
	}
	if strings.Contains(a.parameter(), "\x00") {
		return nil, errors.New("the parameter holds a NUL byte, which no variable can carry; remove it")
	}
	context := []variable{
		{"EJD_JOB_NAME", a.Job.Name},
		{"EJD_JOB_PARAM", a.parameter()},
		{"EJD_SHARD_INDEX", strconv.Itoa(max(a.Shard, 0))},
		{"EJD_SHARD_TOTAL", strconv.Itoa(a.Total)},
		{"EJD_SHARD_PARAM", a.shardParameter()},
		{"EJD_SCHEDULED_AT", a.Slot.In(zone).Format(time.RFC3339)},
		{"EJD_RUN_ID", a.RunID},
		{"EJD_ATTEMPT", strconv.Itoa(a.Number)},
		{"EJD_CAUSE", a.Cause},
		{"EJD_FENCING_TOKEN", strconv.FormatInt(a.Token, 10)},
		{"EJD_AGENT", b.options.Agent},
	}
	if a.Step == "after" {
		var failed []string
		for _, r := range a.sortedResults() {
			if r.Result != "ok" {
				failed = append(failed, strconv.Itoa(r.Index))
			}
		}
		context = append(context, variable{"EJD_FAILED_SHARDS", strings.Join(failed, ",")})
	}
	return context, nil
}

// environment merges the layers, of which the earlier wins. No name comes twice,
// since programs disagree on which of the two would count.
func (b *Builder) environment(who *identity, fromFile, fromJob map[string]string, context []variable) []string {
	all := append(make([]variable, 0, 32), context...)
	for _, layer := range []map[string]string{fromJob, fromFile, b.inherited} {
		for name, value := range layer {
			if name != "EJD_OUTPUT" && name != "EJD_RESULTS" { // The warden sets these two.
				all = append(all, variable{name, value})
			}
		}
	}
	all = append(all, variable{"HOME", who.home}, variable{"LOGNAME", who.name}, variable{"USER", who.name})
	slices.SortStableFunc(all, func(x, y variable) int { return strings.Compare(x.name, y.name) })
	all = slices.CompactFunc(all, func(x, y variable) bool { return x.name == y.name })

	env := make([]string, len(all))
	for i, v := range all {
		env[i] = v.name + "=" + v.value
	}
	return env
}
