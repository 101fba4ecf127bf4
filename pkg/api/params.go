package api

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/history"
	"ejd/pkg/suggest"
)

const (
	defaultEntries = 50
	// MaxEntries is the most that one request for history may ask for.
	MaxEntries = 100_000
	// MaxOutputs is the most attempts that one request for outputs may name.
	MaxOutputs = 256
	maxTail    = 1 << 20
)

// params reads a request's query, and remembers the first mistake in it.
type params struct {
	values url.Values
	known  []string
	err    error
}

// paramsOf does not use URL.Query, which drops what it cannot parse, and so would widen the request.
func paramsOf(r *http.Request) *params {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = cluster.Errorf(cluster.Invalid, "the request's query: %v", err)
	}
	return &params{values: values, err: err}
}

// withoutParams is for a handler that takes no parameter.
func withoutParams(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := paramsOf(r).done(); err != nil {
			writeError(w, err)
		} else {
			next(w, r)
		}
	}
}

func (p *params) text(name string) string {
	p.known = append(p.known, name)
	return p.values.Get(name)
}

func parsed[T any](p *params, name string, otherwise T, want string, parse func(string) (T, error)) T {
	text := p.text(name)
	if text == "" {
		return otherwise
	}
	value, err := parse(text)
	if err != nil && p.err == nil {
		p.err = cluster.Errorf(cluster.Invalid, "%s is %q; it must be %s", name, text, want)
	}
	return value
}

func (p *params) number(name string, otherwise, least, most int64) int64 {
	want := "a whole number from " + strconv.FormatInt(least, 10) + " to " + strconv.FormatInt(most, 10)
	return parsed(p, name, otherwise, want, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil && (n < least || n > most) {
			err = strconv.ErrRange
		}
		return n, err
	})
}

// done gives the first mistake, which may be a parameter that nobody asked for.
func (p *params) done() error {
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		if !slices.Contains(p.known, name) {
			return cluster.Errorf(cluster.Invalid, "unknown parameter %q%s", name, suggest.Hint(name, p.known))
		}
	}
	return p.err
}

func (p *params) historyQuery() history.Query {
	q := history.Query{
		Job: p.text("job"), RunID: p.text("run"), Limit: int(p.number("limit", defaultEntries, 1, MaxEntries)),
		Failed: parsed(p, "failed", false, "true or false", strconv.ParseBool),
		Since: parsed(p, "since", time.Time{}, "a time in RFC 3339", func(text string) (time.Time, error) {
			return time.Parse(time.RFC3339, text)
		}),
	}
	if index := int(p.number("shard", -1, 0, math.MaxInt32)); index >= 0 {
		q.Shard = &index
	}
	return q
}

func historyValues(q history.Query) url.Values {
	values := url.Values{"job": {q.Job}, "run": {q.RunID}, "failed": {strconv.FormatBool(q.Failed)}, "limit": {strconv.Itoa(q.Limit)}}
	if q.Shard != nil {
		values.Set("shard", strconv.Itoa(*q.Shard))
	}
	if !q.Since.IsZero() {
		values.Set("since", q.Since.Format(time.RFC3339Nano))
	}
	return values
}

func (p *params) source(r *http.Request) cluster.Source {
	source := cluster.Source{Agent: p.agent(), Token: p.number("token", 0, 0, math.MaxInt64), Key: history.Key{
		Job: r.PathValue("job"), RunID: r.PathValue("run"), Step: p.text("step"), Host: p.text("host"),
		Shard: int(p.number("shard", 0, -1, math.MaxInt32)), Attempt: int(p.number("attempt", 1, 0, math.MaxInt32)),
	}}
	if source.Key.Step != "" {
		source.Key.Shard = -1
	}
	return source
}

func (p *params) agent() string {
	agent := p.text("agent")
	if agent == "" && p.err == nil {
		p.err = cluster.Errorf(cluster.Invalid, "agent is missing; it must name the agent that ran the attempt")
	}
	return agent
}

func sourceValues(s cluster.Source) url.Values {
	return url.Values{
		"agent": {s.Agent}, "token": {strconv.FormatInt(s.Token, 10)}, "step": {s.Key.Step}, "host": {s.Key.Host},
		"shard": {strconv.Itoa(s.Key.Shard)}, "attempt": {strconv.Itoa(s.Key.Attempt)},
	}
}

// attempts reads a list of a run's attempts, such as 0.1,3.1,3.2: each a shard's index and an attempt's number.
func (p *params) attempts(r *http.Request) []history.Key {
	key := history.Key{Job: r.PathValue("job"), RunID: r.PathValue("run"), Host: p.text("host")}
	want := fmt.Sprintf("up to %d pairs of a shard and an attempt, such as 0.1,3.1,3.2", MaxOutputs)
	return parsed(p, "attempts", nil, want, func(text string) (keys []history.Key, err error) {
		for pair := range strings.SplitSeq(text, ",") {
			index, number, _ := strings.Cut(pair, ".")
			var badIndex, badNumber error
			key.Shard, badIndex = strconv.Atoi(index)
			key.Attempt, badNumber = strconv.Atoi(number)
			if err := errors.Join(badIndex, badNumber); err != nil {
				return nil, err
			}
			if keys = append(keys, key); len(keys) > MaxOutputs {
				return nil, strconv.ErrRange
			}
		}
		return keys, nil
	})
}

func attemptsValues(agent string, keys []history.Key) url.Values {
	pairs := make([]string, len(keys))
	for i, key := range keys {
		pairs[i] = fmt.Sprintf("%d.%d", key.Shard, key.Attempt)
	}
	return url.Values{"agent": {agent}, "host": {keys[0].Host}, "attempts": {strings.Join(pairs, ",")}}
}
