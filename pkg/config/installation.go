package config

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"
)

const fileName = "ejd.yaml"

// installation is the default folders of one agent: the system's, or a user's own.
// Both are empty for a user with no home.
type installation struct {
	configDir string
	stateDir  string
}

func (in installation) file() string    { return within(in.configDir, fileName) }
func (in installation) jobsDir() string { return within(in.configDir, "jobs.d") }

// secretFile does not follow the state folder in a cluster, so that agents on
// one host share it. A lone agent with a folder of its own keeps everything there.
func (in installation) secretFile(c *Config, agent bool) string {
	private := within(c.StateDir, "secret")
	lone := len(c.ZooKeeper.Servers) == 0 && c.StateDir != in.stateDir
	// A client may lack the --zk that its agent was given.
	if lone && (agent || exists(private)) {
		return private
	}
	return within(in.configDir, "secret")
}

// host is who is asking, and where ejd may be set up for them.
type host struct {
	uid     int
	system  installation
	own     installation
	program string
}

func thisHost() host {
	h := host{uid: os.Geteuid(), system: installation{configDir: "/etc/ejd", stateDir: "/var/lib/ejd"}}
	h.program, _ = os.Executable() // without /proc, there is just nothing beside the program
	if h.uid != 0 {
		h.own = installation{configDir: xdgDir("XDG_CONFIG_HOME", ".config"), stateDir: xdgDir("XDG_STATE_HOME", ".local/state")}
	}
	return h
}

func xdgDir(variable, underHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "ejd")
	}
	home := os.Getenv("HOME")
	if home == "" {
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	return within(home, underHome+"/ejd")
}

func (h host) load(flags *pflag.FlagSet) (*Config, error) {
	file := os.Getenv("EJD_CONFIG")
	if flag := givenFlag(flags, "config"); flag != nil {
		if file = flag.Value.String(); file == "" {
			return nil, errors.New("--config: the path is empty")
		}
	}
	switch {
	case file == "":
	case h.runsSystem() || filepath.Clean(file) == h.system.file():
		return h.system.gather(flags, file)
	default:
		return h.own.gather(flags, file)
	}

	searching := !isAgent(flags) && override(flags, setting{flag: "state-dir"}) == ""
	if searching && override(flags, setting{key: "zookeeper.servers", flag: "zk"}) == "" {
		if c := h.runningAgent(flags); c != nil {
			return c, nil
		}
	}
	// Someone with no ejd of their own who asks about an agent means the system's.
	if h.runsSystem() || searching && !exists(h.own.configDir) && (exists(h.system.file()) || exists(h.system.stateDir)) {
		return h.gatherDefault(flags, h.system)
	}
	return h.gatherDefault(flags, h.own)
}

// runsSystem reports whether the system's installation is this user's: root's, or a service account's.
func (h host) runsSystem() bool {
	return h.uid == 0 || owner(h.system.stateDir) == h.uid || owner(h.system.file()) == h.uid
}

// runningAgent gives the configuration of the nearest agent that answers, or nil.
func (h host) runningAgent(flags *pflag.FlagSet) *Config {
	// `make run` leaves a file beside bin/ejd. One that a stranger left, as in /tmp, is not followed.
	beside := filepath.Join(filepath.Dir(h.program), fileName)
	if by := owner(beside); h.program != "" && by >= 0 && (by == h.uid || by == owner(h.program)) {
		if c, err := h.own.gather(flags, beside); err == nil && c.answers() {
			return c
		}
	}
	if h.runsSystem() {
		return nil
	}
	for _, in := range []installation{h.own, h.system} {
		c, err := h.gatherDefault(flags, in)
		if err != nil {
			return nil // to act on the next agent because of a typing mistake would be worse
		}
		if c.answers() {
			return c
		}
	}
	return nil
}

// gatherDefault reads an installation's file where it exists. The system's may
// be closed to other users, who still need its defaults to find its socket.
func (h host) gatherDefault(flags *pflag.FlagSet, in installation) (*Config, error) {
	if !exists(in.file()) {
		return in.gather(flags, "")
	}
	c, err := in.gather(flags, in.file())
	if errors.Is(err, fs.ErrPermission) && in == h.system && !h.runsSystem() {
		return in.gather(flags, "")
	}
	return c, err
}

// within joins a name to a folder, unless there is no folder.
func within(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// exists is true of a dangling link too: that is an error to report, not a file that is absent.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// owner is the user id of the file at path, or -1.
func owner(path string) int {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}
