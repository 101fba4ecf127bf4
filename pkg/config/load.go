package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"ejd/pkg/suggest"
)

// Load reads the configuration that a command line means. Flags beat EJD_*
// variables, which beat the file. Every mistake is in the error, one to a line.
func Load(flags *pflag.FlagSet) (*Config, error) {
	return thisHost().load(flags)
}

// sources holds the flags, the environment and the file of one Load.
type sources struct {
	flags    *pflag.FlagSet
	document *document
	layers   *viper.Viper
	origins  map[string]string // by key: the flag, variable or place that set it
}

// gather builds a Config from file, if any, on top of the installation's defaults.
func (in installation) gather(flags *pflag.FlagSet, file string) (*Config, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("the host's name: %w", err)
	}
	c := &Config{Name: hostname, Host: hostname, JobsDir: in.jobsDir(), StateDir: in.stateDir}
	var text []byte
	if file != "" {
		if c.File, err = filepath.Abs(file); err == nil {
			text, err = readFile(file)
		}
		if err != nil {
			return nil, fmt.Errorf("the configuration file: %w", err)
		}
	}
	settings := c.settings()
	from := sources{flags: flags, document: parseDocument(file, text, settings), layers: viper.New(), origins: map[string]string{}}
	if err := from.layers.MergeConfigMap(from.document.values); err != nil {
		return nil, err
	}
	errs := from.document.errs
	for _, s := range settings {
		errs = append(errs, from.apply(s))
	}
	c.Notifiers = from.document.notifiers
	errs = append(errs, from.applyLabels(c), from.checkTogether(c))
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	c.SecretFile = cmp.Or(c.SecretFile, in.secretFile(c, isAgent(flags)))
	if isAgent(flags) && (c.JobsDir == "" || c.StateDir == "" || c.SecretFile == "") {
		return nil, errors.New("this user has no home folder; set HOME, or give --jobs-dir, --state-dir and --secret-file")
	}
	return c, nil
}

// apply stores one setting, from the strongest source that has it.
func (from sources) apply(s setting) error {
	if s.initial != "" {
		from.layers.SetDefault(s.key, s.initial)
	}
	// Each variable is bound by name, so those that a job receives mean nothing here.
	err := from.layers.BindEnv(append([]string{s.key}, s.variables()...)...)
	if flag := givenFlag(from.flags, s.flag); flag != nil {
		err = errors.Join(err, from.layers.BindPFlag(s.key, flag))
	}
	if err != nil || !from.layers.IsSet(s.key) {
		return err
	}
	text := from.layers.GetString(s.key)
	if s.list {
		text = strings.Join(from.layers.GetStringSlice(s.key), ",")
	}
	origin, base := override(from.flags, s), ""
	if origin == "" {
		origin, base = from.document.places[s.key]+": "+s.key, filepath.Dir(from.document.file)
	}
	from.origins[s.key] = origin
	if err := s.parse(text, base); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return nil
}

// override names the flag or the variable that sets s, if one does.
func override(flags *pflag.FlagSet, s setting) string {
	if givenFlag(flags, s.flag) != nil {
		return "--" + s.flag
	}
	for _, name := range s.variables() {
		if os.Getenv(name) != "" {
			return name
		}
	}
	return ""
}

// applyLabels merges the sources label by label.
func (from sources) applyLabels(c *Config) error {
	c.Labels = from.document.labels
	maps.Copy(c.Labels, map[string]string{"name": c.Name, "host": c.Host})
	err := addLabels(c.Labels, "EJD_LABELS", split(os.Getenv("EJD_LABELS")))
	if givenFlag(from.flags, "labels") != nil {
		pairs, flagErr := from.flags.GetStringSlice("labels")
		err = errors.Join(err, flagErr, addLabels(c.Labels, "--labels", pairs))
	}
	return err
}

func addLabels(labels map[string]string, origin string, pairs []string) error {
	for _, pair := range pairs {
		name, value, found := strings.Cut(strings.TrimSpace(pair), "=")
		if !found {
			return fmt.Errorf("%s: %q has no value; write it like zone=a,disk=ssd", origin, pair)
		}
		if err := checkLabel(name); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		labels[name] = value
	}
	return nil
}

func checkLabel(name string) error {
	switch name {
	case "":
		return errors.New("a label needs a name")
	case "name", "host":
		return fmt.Errorf("every agent has the label %q already; choose another", name)
	}
	return nil
}

// checkTogether finds settings that are sound alone but do not fit each other.
func (from sources) checkTogether(c *Config) error {
	var errs []error
	if files := c.ZooKeeper.TLS; (files.CertFile == "") != (files.KeyFile == "") {
		origin := from.origins["zookeeper.tls.cert_file"] + from.origins["zookeeper.tls.key_file"]
		errs = append(errs, fmt.Errorf("%s: cert_file and key_file go together; set both or neither", origin))
	}
	for _, name := range c.Notify {
		if _, found := c.Notifiers[name]; found {
			continue
		}
		advice := cmp.Or(suggest.Hint(name, slices.Collect(maps.Keys(c.Notifiers))), "; define it under notifiers")
		errs = append(errs, fmt.Errorf("%s: unknown notifier %q%s", from.origins["notify"], name, advice))
	}
	return errors.Join(errs...)
}
