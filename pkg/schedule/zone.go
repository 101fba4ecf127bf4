package schedule

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts that have no zone files
	"unicode"
)

// zones spares each of thousands of jobs the reading of a zone file. It holds
// only zones that exist, so it is bounded.
var zones sync.Map

// Zone returns the IANA time zone of that name.
func Zone(name string) (*time.Location, error) {
	if cached, ok := zones.Load(name); ok {
		if zone, ok := cached.(*time.Location); ok {
			return zone, nil
		}
	}
	if strings.EqualFold(name, "local") || name == "localtime" {
		return nil, fmt.Errorf("time zone %q can differ between hosts; name one, such as UTC or Asia/Shanghai", name)
	}
	zone, err := time.LoadLocation(name)
	if err != nil || !isPortable(name) {
		return nil, unknownZone(name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// isPortable refuses what is only a path in this host's zone files. An agent
// without them could not read it, and would find no slot.
func isPortable(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return name == path.Clean(name) && top != "right" && top != "posix" && top != "posixrules"
}

func unknownZone(name string) error {
	for _, guess := range []string{strings.ToUpper(name), capitalize(name)} {
		if _, err := time.LoadLocation(guess); err == nil && isPortable(guess) {
			return fmt.Errorf("unknown time zone %q; did you mean %q?", name, guess)
		}
	}
	return fmt.Errorf("unknown time zone %q; use an IANA name, such as UTC, Asia/Shanghai or America/New_York", name)
}

// capitalize spells "america/new york" as "America/New_York".
func capitalize(name string) string {
	letters := []rune(strings.ToLower(strings.ReplaceAll(name, " ", "_")))
	for i, letter := range letters {
		if i == 0 || !unicode.IsLetter(letters[i-1]) {
			letters[i] = unicode.ToUpper(letter)
		}
	}
	return string(letters)
}
