package zktest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	debianJars = "/usr/share/java/"
	howToGet   = "install it with `sudo apt-get install zookeeper`, or set ZOOKEEPER_HOME to an unpacked release of 3.6 or later"
)

// configure writes the server's files. A member of an ensemble has an id and its server.N lines.
func (s *Server) configure(id int, members string) error {
	var err error
	if s.dir, err = os.MkdirTemp("", "zktest-"); err != nil {
		return err
	}
	if s.Addr, err = s.ports.reserve(); err != nil {
		return err
	}
	config := fmt.Sprintf(`tickTime=100
initLimit=100
syncLimit=50
minSessionTimeout=%d
maxSessionTimeout=%d
dataDir=%s
clientPortAddress=%s
clientPort=%s
maxClientCnxns=0
admin.enableServer=false
4lw.commands.whitelist=*
`, MinSessionTimeout.Milliseconds(), MaxSessionTimeout.Milliseconds(), s.path("data"), loopback, portOf(s.Addr))
	if !s.options.Benchmark {
		config += "forceSync=no\npreAllocSize=1024\n"
	}
	if s.options.TLS || s.options.MutualTLS {
		secure, err := s.configureTLS()
		if err != nil {
			return err
		}
		config += secure
	}
	return errors.Join(
		os.Mkdir(s.path("data"), 0o700),
		os.WriteFile(s.path("data", "myid"), []byte(strconv.Itoa(id)), 0o600),
		os.WriteFile(s.path("zoo.cfg"), []byte(config+members), 0o600),
	)
}

func (s *Server) configureTLS() (string, error) {
	var err error
	if s.SecureAddr, err = s.ports.reserve(); err != nil {
		return "", err
	}
	if s.Certificates, err = writeCertificates(s.dir); err != nil {
		return "", err
	}
	clientAuth := "none"
	if s.options.MutualTLS {
		clientAuth = "need"
	}
	return fmt.Sprintf(`secureClientPortAddress=%s
secureClientPort=%s
serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
ssl.keyStore.location=%s
ssl.trustStore.location=%s
ssl.clientAuth=%s
`, loopback, portOf(s.SecureAddr), s.Certificates.serverFile, s.Certificates.CAFile, clientAuth), nil
}

func (s *Server) command() (*exec.Cmd, error) {
	jars, err := classPath()
	if err != nil {
		return nil, err
	}
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper needs Java (`sudo apt-get install default-jre-headless`): %w", err)
	}
	args := []string{
		"-cp", jars, "-Xmx1g", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true",
		"-Dzookeeper.jmx.log4j.disable=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
	}
	if !s.options.Benchmark {
		args = append(args, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m",
			"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")
	}
	return exec.Command(java, append(args, "org.apache.zookeeper.server.quorum.QuorumPeerMain", s.path("zoo.cfg"))...), nil
}

func classPath() (string, error) {
	if home := os.Getenv("ZOOKEEPER_HOME"); home != "" {
		if jars, _ := filepath.Glob(filepath.Join(home, "lib", "zookeeper*.jar")); len(jars) == 0 {
			return "", fmt.Errorf("ZooKeeper is not in %s/lib: %s", home, howToGet)
		}
		return filepath.Join(home, "lib", "*"), nil
	}
	if _, err := os.Stat(debianJars + "zookeeper.jar"); err != nil {
		return "", fmt.Errorf("ZooKeeper is missing: %s", howToGet)
	}
	// Debian's jar names what it needs, except a logger and some of what TLS takes.
	var jars []string
	for _, name := range []string{"zookeeper", "slf4j-simple", "netty-codec", "netty-resolver", "netty-transport-native-unix-common"} {
		jars = append(jars, debianJars+name+".jar")
	}
	return strings.Join(jars, ":"), nil
}
