package importer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ejd/pkg/schedule"
)

// HostZone names the zone in which cron and Java read schedules on this host,
// given the TZ variable and the folder /etc.
func HostZone(tz, etc string) (string, error) {
	localtime := filepath.Join(etc, "localtime")
	// The link's own target keeps the name that was chosen, where that is an alias.
	link, _ := os.Readlink(localtime)
	debian, _ := os.ReadFile(filepath.Join(etc, "timezone")) //nolint:gosec // a fixed name
	for _, name := range []string{strings.TrimPrefix(tz, ":"), link, strings.TrimSpace(string(debian))} {
		if _, zone, ok := strings.Cut(name, "zoneinfo/"); ok {
			name = strings.TrimPrefix(zone, "posix/")
		}
		if _, err := schedule.Zone(name); err == nil {
			return name, nil
		}
	}
	if _, err := os.Lstat(localtime); errors.Is(err, fs.ErrNotExist) && tz == "" {
		return "UTC", nil
	}
	return "", errors.New("cannot tell the name of this host's time zone; give it with --timezone")
}
