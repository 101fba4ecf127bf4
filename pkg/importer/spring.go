package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// relaxed spells a key as Spring compares it: sharding-total-count is shardingTotalCount.
func relaxed(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "-", ""), "_", ""))
}

// cutKey splits the first part from a key such as a.b, [a.b].c or a[b].
func cutKey(key string) (first, rest string) {
	if inner, ok := strings.CutPrefix(key, "["); ok {
		first, rest, _ = strings.Cut(inner, "]")
	} else if end := strings.IndexAny(key, ".["); end >= 0 {
		first, rest = key[:end], key[end:]
	} else {
		first = key
	}
	return first, strings.TrimPrefix(rest, ".")
}

// cutJobKey splits elasticjob.jobs.NAME.REST.
func cutJobKey(key string) (name, rest string, ok bool) {
	root, rest := cutKey(key)
	jobs, rest := cutKey(rest)
	name, rest = cutKey(rest)
	return name, rest, relaxed(root) == "elasticjob" && relaxed(jobs) == "jobs" && name != ""
}

// list returns the comma-separated values, or the list items, of any of the keys.
func (d document) list(keys ...string) []string {
	var values []string
	for _, s := range d {
		if key, _, _ := strings.Cut(s.key, "["); slices.Contains(keys, relaxed(key)) {
			for value := range strings.SplitSeq(s.value, ",") {
				values = append(values, strings.TrimSpace(value))
			}
		}
	}
	return values
}

func (d document) profiles() []string {
	return d.list("spring.config.activate.onprofile", "spring.profiles")
}

// activeSettings joins the documents that apply under the active profiles, and
// returns the others apart.
func activeSettings(documents []document, active []string) (settings document, inactive []document) {
	if active == nil {
		active = []string{"default"}
		for _, d := range documents {
			if named := d.list("spring.profiles.active"); named != nil && d.profiles() == nil {
				active = named
			}
		}
	}
	holds := func(profile string) bool {
		name, negated := strings.CutPrefix(profile, "!")
		return slices.Contains(active, name) != negated
	}
	for _, d := range documents {
		if profiles := d.profiles(); profiles == nil || slices.ContainsFunc(profiles, holds) {
			settings = append(settings, d...)
		} else {
			inactive = append(inactive, d)
		}
	}
	return settings, inactive
}

// springJobs gathers the jobs under elasticjob.jobs, in the order of the file.
func (c *collector) springJobs(documents []document) []*elasticJob {
	settings, inactive := activeSettings(documents, c.options.Profiles)
	values := placeholders{}
	for _, s := range settings {
		values[relaxed(s.key)] = s.value
	}
	var jobs []*elasticJob
	byName := map[string]*elasticJob{}
	for _, s := range settings {
		name, rest, ok := cutJobKey(s.key)
		if !ok {
			continue
		}
		if byName[name] == nil {
			byName[name] = &elasticJob{name: name, at: s.at, settings: map[string]setting{}, placeholders: values}
			byName[name].disabled = strings.EqualFold(values["elasticjob.enabled"], "false")
			jobs = append(jobs, byName[name])
		}
		s.key = rest
		byName[name].set(s)
	}

	for _, d := range inactive {
		seen := map[string]bool{}
		profile := strings.Join(d.profiles(), ",")
		for _, s := range d {
			name, _, ok := cutJobKey(s.key)
			if !ok || seen[name] {
				continue
			}
			seen[name] = true
			report := c.note
			if byName[name] == nil {
				report = c.leaveOut
			}
			report(s.at, "%s: these settings are for the profile %q, which is not active; choose it with --profile", name, profile)
		}
	}
	return jobs
}

// placeholders holds a file's values by their relaxed keys.
type placeholders map[string]string

// expand replaces ${key} and ${key:default}, and lists the keys whose default it took.
func (p placeholders) expand(text string) (expanded string, defaulted []string, err error) {
	const maxSteps, maxLength = 100, 1 << 20
	for step := 0; ; step++ {
		start, end := firstPlaceholder(text)
		if start < 0 {
			return text, defaulted, nil
		}
		if step == maxSteps || len(text) > maxLength {
			return "", nil, errors.New("its placeholders refer to each other, or expand too far; write the value out")
		}
		key, fallback, hasFallback := strings.Cut(text[start+2:end], ":")
		value, ok := p[relaxed(key)]
		if !ok && !hasFallback {
			return "", nil, fmt.Errorf("${%s} is not set in this file; write its value in, or import from ZooKeeper, which holds the values in force", key)
		}
		if !ok {
			value, defaulted = fallback, append(defaulted, key)
		}
		text = text[:start] + value + text[end+1:]
	}
}

// firstPlaceholder returns the offsets of the first ${ and of the brace that closes it, or -1.
func firstPlaceholder(text string) (start, end int) {
	start = strings.Index(text, "${")
	for depth, i := 0, start+1; start >= 0 && i < len(text); i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return start, i
			}
		}
	}
	return -1, -1
}
