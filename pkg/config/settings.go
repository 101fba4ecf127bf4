package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"ejd/pkg/schedule"
	"ejd/pkg/units"
)

// setting is one key. Every source gives its value as the text that was typed:
// left to viper, a duration of 30 would be 30 ns and a name of 010 would be 8.
type setting struct {
	key     string
	flag    string
	initial string
	list    bool // the file may give a list, which is joined by commas
	parse   parser
}

// parser checks a value and stores it. A relative path starts from the folder base.
type parser func(text, base string) error

// settings lists every key but the maps, labels and notifiers, whose own keys
// viper would put in lower case and split at dots.
func (c *Config) settings() []setting {
	zk := &c.ZooKeeper
	return []setting{
		{key: "name", flag: "name", parse: into(&c.Name, word)},
		{key: "jobs_dir", flag: "jobs-dir", parse: pathInto(&c.JobsDir)},
		{key: "state_dir", flag: "state-dir", parse: pathInto(&c.StateDir)},
		{key: "secret_file", flag: "secret-file", parse: pathInto(&c.SecretFile)},
		{key: "timezone", flag: "timezone", initial: "UTC", parse: into(&c.Timezone, zone)},
		{key: "default_user", flag: "default-user", parse: into(&c.DefaultUser, word)},
		{key: "max_running", flag: "max-running", initial: "1024", parse: into(&c.MaxRunning, count)},
		{key: "drain_timeout", flag: "drain-timeout", parse: into(&c.DrainTimeout, duration(0))},
		{key: "reconcile_interval", flag: "reconcile-interval", initial: "10s", parse: into(&c.ReconcileInterval, duration(10*time.Millisecond))},
		{key: "max_clock_skew", flag: "max-clock-skew", initial: "5s", parse: into(&c.MaxClockSkew, duration(10*time.Millisecond))},
		{key: "log.level", flag: "log-level", initial: "info", parse: into(&c.Log.Level, level)},
		{key: "log.format", flag: "log-format", initial: "text", parse: into(&c.Log.Format, format)},
		{key: "log.job_output", flag: "log-job-output", parse: into(&c.Log.JobOutput, boolean)},
		{key: "history.keep", initial: "30d", parse: into(&c.History.Keep, duration(time.Second))},
		{key: "history.max_size", initial: "1GiB", parse: into(&c.History.MaxSize, historySize)},
		{key: "history.postgres", parse: into(&c.History.Postgres, postgresURL)},
		{key: "zookeeper.servers", flag: "zk", list: true, parse: into(&zk.Servers, servers)},
		{key: "zookeeper.namespace", flag: "namespace", initial: "ejd", parse: into(&zk.Namespace, namespace)},
		{key: "zookeeper.session_timeout", flag: "session-timeout", initial: "10s", parse: into(&zk.SessionTimeout, duration(100*time.Millisecond))},
		{key: "zookeeper.max_pause", initial: "1m", parse: into(&zk.MaxPause, duration(time.Millisecond))},
		{key: "zookeeper.tls.ca_file", parse: pathInto(&zk.TLS.CAFile)},
		{key: "zookeeper.tls.cert_file", parse: pathInto(&zk.TLS.CertFile)},
		{key: "zookeeper.tls.key_file", parse: pathInto(&zk.TLS.KeyFile)},
		{key: "peer.listen", flag: "peer-listen", parse: into(&c.Peer.Listen, listenAddress)},
		{key: "http.listen", flag: "http-listen", parse: into(&c.HTTP.Listen, listenAddress)},
		{key: "notify", list: true, parse: into(&c.Notify, func(text string) ([]string, error) { return split(text), nil })},
	}
}

// variables names the setting in the environment, after its key and after its flag.
func (s setting) variables() []string {
	var names []string
	for _, name := range []string{s.key, s.flag} {
		if name != "" {
			names = append(names, "EJD_"+strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name)))
		}
	}
	return slices.Compact(names)
}

func into[T any](field *T, parse func(string) (T, error)) parser {
	return func(text, _ string) (err error) {
		*field, err = parse(text)
		return err
	}
}

func pathInto(field *string) parser {
	return func(text, base string) (err error) {
		if text == "" {
			return errors.New("the path is empty")
		}
		if rest, found := strings.CutPrefix(text, "~/"); found {
			if base, err = os.UserHomeDir(); err != nil {
				return fmt.Errorf("cannot expand ~: %w", err)
			}
			text = rest
		}
		if !filepath.IsAbs(text) {
			text = filepath.Join(base, text)
		}
		*field, err = filepath.Abs(text)
		return err
	}
}

func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func word(text string) (string, error) {
	const longest = 128
	odd := func(r rune) bool { return r == '/' || unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if strings.Trim(text, ".") == "" || len(text) > longest || strings.ContainsFunc(text, odd) {
		return "", fmt.Errorf("%.40q is not a name; use 1 to %d bytes, with no space or slash, and not only dots", text, longest)
	}
	return text, nil
}

func zone(text string) (string, error) {
	_, err := schedule.Zone(text)
	return text, err
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a count; write a whole number, 1 or more, in digits alone", text)
	}
	return n, nil
}

func duration(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := units.ParseDuration(text)
		if err == nil && d < least {
			err = fmt.Errorf("%s is too short; the least is %s", text, least)
		}
		return d, err
	}
}

func historySize(text string) (int64, error) {
	size, err := units.ParseSize(text)
	if err == nil && size < 64<<10 {
		err = fmt.Errorf("%s is too small; the least is 64KiB", text)
	}
	return size, err
}

func level(text string) (slog.Level, error) {
	var l slog.Level
	if l.UnmarshalText([]byte(text)) != nil {
		return 0, fmt.Errorf("%q is not a level; use debug, info, warn or error", text)
	}
	return l, nil
}

func format(text string) (string, error) {
	if name := strings.ToLower(text); name == "text" || name == "json" {
		return name, nil
	}
	return "", fmt.Errorf("%q is not a format; use text or json", text)
}

func boolean(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// postgresURL never quotes its text, which may hold a password.
func postgresURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") {
		return "", errors.New("this is not a URL like postgres://user:password@host/database; write a password's special characters as %XX")
	}
	return text, nil
}

func servers(text string) ([]string, error) {
	list := split(text)
	for i, server := range list {
		if strings.Contains(server, "/") {
			return nil, fmt.Errorf("%q is not host:port; a path in ZooKeeper goes in zookeeper.namespace", server)
		}
		if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
			list[i] += ":2181"
		}
		if host, port, ok := hostPort(list[i]); !ok || host == "" || port == 0 {
			return nil, fmt.Errorf("%q is not host:port; write it like zk1:2181 or [::1]:2181", server)
		}
	}
	return list, nil
}

func listenAddress(text string) (string, error) {
	if _, _, ok := hostPort(text); !ok && text != "" {
		return "", fmt.Errorf("%q is not host:port; write it like 127.0.0.1:7420, or :7420 for every address", text)
	}
	return text, nil
}

func hostPort(address string) (host string, port uint64, ok bool) {
	host, service, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.ParseUint(service, 10, 16)
	}
	return host, port, err == nil
}

func namespace(text string) (string, error) {
	name := strings.TrimPrefix(text, "/")
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	if strings.Trim(name, ".") == "" || strings.ContainsFunc(name, odd) {
		return "", fmt.Errorf("%q is not a namespace; use ASCII letters, digits and . _ -", text)
	}
	if name == "zookeeper" {
		return "", errors.New("ZooKeeper keeps /zookeeper for itself; choose another name")
	}
	return name, nil
}
