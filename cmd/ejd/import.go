package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ejd/pkg/config"
	"ejd/pkg/display"
	"ejd/pkg/importer"
	"ejd/pkg/schedule"
)

// importFlags are the flags that both sources take.
type importFlags struct {
	importer.Options
	out string
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Turn a crontab, or ElasticJob's jobs, into job files",
		Long: `Turn a crontab, or ElasticJob's jobs, into job files. Nothing is overwritten.

What cannot be carried over is named with its line. If a whole job is left out, the
others are still written, and the exit status is 1.`,
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.out, "out", "", "write one file a job into `DIR` (default: all to standard output)")
	flags.StringVar(&f.Timezone, "timezone", "", "the `ZONE` of schedules that name none (default: this host's)")
	flags.StringVar(&f.User, "user", "", "the `USER` that the jobs run as (default for a crontab: its owner)")
	flags.StringVar(&f.Prefix, "prefix", "", "begin every job's name with `TEXT`")
	cmd.AddCommand(newImportCrontabCommand(&f), newImportElasticJobCommand(&f))
	return cmd
}

func newImportCrontabCommand(f *importFlags) *cobra.Command {
	var cluster bool
	cmd := &cobra.Command{
		Use:   "crontab [FILE]",
		Short: "Turn a crontab into job files",
		Long: `Turn a crontab into jobs that behave as they did under cron: with its variables, PATH,
user and time zone, and on this host. With no FILE it reads standard input or, on a
terminal, what crontab -l prints. The crontab is left as it is.`,
		Example: `  ejd import crontab                    # show your crontab as jobs
  crontab -l | sudo ejd import crontab --user "$USER" --out /etc/ejd/jobs.d
  ejd import crontab --system --cluster /etc/cron.d/reports --out jobs`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.prepare(cmd)
			if err != nil {
				return err
			}
			if !cluster {
				f.Host = cfg.Host
			}
			name, input, err := openCrontab(cmd, args)
			if err != nil {
				return err
			}
			defer input.Close()
			if err := f.findOwner(name); err != nil {
				return err
			}
			result, err := importer.Crontab(name, input, f.Options)
			if err != nil {
				return err
			}
			return f.deliver(cmd, result, "the crontab")
		},
	}
	cmd.Flags().BoolVar(&f.System, "system", false, "read the user column, as in /etc/crontab and /etc/cron.d")
	cmd.Flags().BoolVar(&cluster, "cluster", false, "let the jobs run on any agent that has their files")
	return cmd
}

func newImportElasticJobCommand(f *importFlags) *cobra.Command {
	var digestFile string
	cmd := &cobra.Command{
		Use:   "elasticjob [FILE]",
		Short: "Turn ElasticJob's script and HTTP jobs into job files",
		Long: `Turn ElasticJob's script and HTTP jobs into jobs whose scripts and endpoints work unchanged.

FILE, or standard input, holds a Spring Boot configuration (YAML or properties) or saved
config nodes (JSON of 2.x, YAML of 3.x). With --namespace and no FILE, the jobs are read
from ElasticJob's own ZooKeeper, which is left as it is.`,
		Example: `  ejd import elasticjob application.yml --out jobs
  ejd import elasticjob --zk zk1:2181 --namespace orders --out jobs`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.prepare(cmd)
			if err != nil {
				return err
			}
			var result importer.Result
			switch {
			case len(args) == 0 && cmd.Flags().Changed("namespace"):
				result, err = f.readNamespace(cmd, cfg, digestFile)
			case len(args) == 0 && stdinIsTerminal():
				err = usageError(errors.New("name a FILE, or ElasticJob's ZooKeeper with --zk and --namespace"))
			default:
				result, err = f.readElasticJobFile(cmd, args)
			}
			if err != nil {
				return err
			}
			return f.deliver(cmd, result, "ElasticJob")
		},
	}
	cmd.Flags().StringSliceVar(&f.Profiles, "profile", nil, "the active Spring `PROFILES` (default: the file's spring.profiles.active)")
	cmd.Flags().StringVar(&digestFile, "digest-file", "", "a `FILE` that holds the user:password of ElasticJob's namespace")
	return cmd
}

// prepare settles the time zone and loads the configuration.
func (f *importFlags) prepare(cmd *cobra.Command) (*config.Config, error) {
	var err error
	if f.Timezone == "" {
		f.Timezone, err = importer.HostZone(os.Getenv("TZ"), "/etc")
	} else if _, err = schedule.Zone(f.Timezone); err != nil {
		err = usageError(err)
	}
	if err != nil {
		return nil, err
	}
	return config.Load(cmd.Flags())
}

// The names of the inputs that are not files.
const (
	stdinName   = "stdin"
	crontabName = "crontab -l"
)

func stdinIsTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func openInput(cmd *cobra.Command, args []string) (string, io.ReadCloser, error) {
	if len(args) == 0 || args[0] == "-" {
		return stdinName, io.NopCloser(cmd.InOrStdin()), nil
	}
	file, err := os.Open(args[0])
	return args[0], file, err
}

func openCrontab(cmd *cobra.Command, args []string) (string, io.ReadCloser, error) {
	if len(args) > 0 || !stdinIsTerminal() {
		return openInput(cmd, args)
	}
	list := exec.CommandContext(cmd.Context(), "crontab", "-l")
	list.Stderr = cmd.ErrOrStderr()
	text, err := list.Output()
	if err != nil {
		return "", nil, fmt.Errorf("crontab -l: %w; name a FILE instead", err)
	}
	return crontabName, io.NopCloser(bytes.NewReader(text)), nil
}

// findOwner settles whom a crontab's commands run as. It never guesses root
// for a crontab that may be somebody else's.
func (f *importFlags) findOwner(name string) error {
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	f.System = f.System || path == "/etc/crontab" || filepath.Dir(path) == "/etc/cron.d"
	switch sudoer := os.Getenv("SUDO_USER"); {
	case f.System && f.User != "":
		return usageError(errors.New("a system crontab names its own users; leave out --user"))
	case f.System || f.User != "":
	case strings.HasPrefix(path, "/var/spool/cron/"):
		f.User = filepath.Base(path)
	case os.Geteuid() == 0 && sudoer != "" && sudoer != "root" && name != crontabName:
		return usageError(fmt.Errorf("say whose crontab this is: --user %s, or --user root", sudoer))
	default:
		// A uid with no name has no crontab of its own, and gets default_user.
		if me, err := user.Current(); err == nil {
			f.User = me.Username
		}
	}
	return nil
}

func (f *importFlags) readElasticJobFile(cmd *cobra.Command, args []string) (importer.Result, error) {
	name, input, err := openInput(cmd, args)
	if err != nil {
		return importer.Result{}, err
	}
	defer input.Close()
	return importer.ElasticJob(name, input, f.Options)
}

func (f *importFlags) readNamespace(cmd *cobra.Command, cfg *config.Config, digestFile string) (importer.Result, error) {
	namespace := importer.Namespace{Servers: cfg.ZooKeeper.Servers, Name: cfg.ZooKeeper.Namespace, Patience: 10 * time.Second}
	if len(namespace.Servers) == 0 {
		return importer.Result{}, usageError(errors.New("name ElasticJob's ZooKeeper with --zk host:port"))
	}
	var err error
	if namespace.TLS, err = cfg.ZooKeeperTLS(); err != nil {
		return importer.Result{}, err
	}
	if digestFile != "" {
		digest, err := os.ReadFile(digestFile) //nolint:gosec // the user names it
		if err != nil {
			return importer.Result{}, err
		}
		namespace.Digest = strings.TrimRight(string(digest), "\r\n")
	}
	return importer.ElasticJobNamespace(cmd.Context(), namespace, f.Options)
}

// deliver writes the jobs, then says on standard error what became of the source.
func (f *importFlags) deliver(cmd *cobra.Command, result importer.Result, source string) error {
	summary := fmt.Sprintf("Jobs imported: %d", len(result.Files))
	if f.out == "" {
		documents := make([][]byte, len(result.Files))
		for i, file := range result.Files {
			documents[i] = file.YAML
		}
		if _, err := cmd.OutOrStdout().Write(bytes.Join(documents, []byte("---\n"))); err != nil {
			return err
		}
	} else if len(result.Files) > 0 {
		present, err := importer.WriteFiles(f.out, result.Files)
		if err != nil {
			return err
		}
		summary += ", in " + f.out
		if present > 0 {
			summary += fmt.Sprintf(" (%d already there)", present)
		}
	}
	for _, note := range result.Notes {
		cmd.PrintErrln(display.Clean(note.String()))
	}
	cmd.PrintErrf("%s. Left out: %d.\n", summary, result.LeftOut())
	if f.out != "" && len(result.Files) > 0 {
		cmd.PrintErrf("Take the imported jobs out of %s as soon as an agent has the files, or both will run them.\n", source)
	}
	if result.LeftOut() > 0 {
		return exitCode(exitFailure)
	}
	return nil
}
