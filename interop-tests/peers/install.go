//go:build linux

package peers

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

var toolAdvice = map[string]string{
	"java":       "install JDK 17 or later",
	"javac":      "install JDK 17 or later",
	"jar":        "install JDK 17 or later",
	"mvn":        "install Apache Maven",
	"mount":      "install util-linux",
	"mkfs.ext4":  "install e2fsprogs",
	"micromamba": "install micromamba, which fetches RabbitMQ from conda-forge",
}

// Home returns where a program is installed. That is in the user's cache folder, to be kept between runs.
func Home(folder string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "busbar", "peers", folder)
}

// InstallOnce runs fetch for an empty home, unless it has run to its end before with the same recipe.
// Other processes that want the same home wait for it.
func InstallOnce(ctx context.Context, home, recipe string, fetch func() error) error {
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	marker := filepath.Join(home, ".installed")
	if installed, err := os.ReadFile(marker); err == nil && string(installed) == recipe {
		return nil
	}
	log.Println("installing", home)
	if err := os.RemoveAll(home); err != nil {
		return err
	}
	if err := fetch(); err != nil {
		return err
	}
	return os.WriteFile(marker, []byte(recipe), 0o644)
}

// RunTool runs a build tool in dir. Its error says what to install, or what the tool printed.
func RunTool(ctx context.Context, dir, tool string, args ...string) error {
	if _, err := exec.LookPath(tool); err != nil {
		return fmt.Errorf("%s is not on the PATH: %s", tool, toolAdvice[tool])
	}
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, err, output)
	}
	return nil
}

// WriteFiles makes dir and writes files into it, by name.
func WriteFiles(dir string, contents map[string]string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// FindOne returns the path of the only file under dir that matches a pattern.
func FindOne(dir, pattern string) (string, error) {
	matches, err := fs.Glob(os.DirFS(dir), pattern)
	if err != nil || len(matches) != 1 {
		return "", fmt.Errorf("%s should hold one %s: delete the folder to install it again", dir, pattern)
	}
	return filepath.Join(dir, matches[0]), nil
}

// JavaProgram is one of our classes and the released libraries that it runs on.
type JavaProgram struct {
	Class, Source string
	Version       string   // of every artifact
	Artifacts     []string // as group:name

	unpack func(ctx context.Context, home string) error // runs after the artifacts are fetched
}

// QpidJMS returns a program that runs on the Qpid JMS client.
func QpidJMS(class, source string) JavaProgram {
	return JavaProgram{Class: class, Source: source, Version: QpidVersion, Artifacts: []string{"org.apache.qpid:qpid-jms-client"}}
}

func (p JavaProgram) home() string { return Home(p.Class + "-" + p.Version) }

// Install fetches the libraries and compiles the class, unless that has been done.
func (p JavaProgram) Install(ctx context.Context) error {
	home, pom, name := p.home(), p.pom(), p.Class+".java"
	return InstallOnce(ctx, home, pom+p.Source, func() error {
		err := WriteFiles(home, map[string]string{"pom.xml": pom, name: p.Source})
		if err == nil {
			err = RunTool(ctx, home, "mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory="+home)
		}
		if err == nil && p.unpack != nil {
			err = p.unpack(ctx, home)
		}
		if err != nil {
			return err
		}
		return RunTool(ctx, home, "javac", "-proc:none", "-encoding", "UTF-8", "-cp", filepath.Join(home, "*"), name)
	})
}

func (p JavaProgram) pom() string {
	var dependencies strings.Builder
	for _, artifact := range p.Artifacts {
		group, name, _ := strings.Cut(artifact, ":")
		fmt.Fprintf(&dependencies, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n", group, name, p.Version)
	}
	return fmt.Sprintf(`<project><modelVersion>4.0.0</modelVersion>
<groupId>busbar.peers</groupId><artifactId>%s</artifactId><version>0</version>
<dependencies>
%s</dependencies></project>
`, p.Class, dependencies.String())
}

// Command returns the command line that runs the program, short of its arguments.
func (p JavaProgram) Command(jvmOptions ...string) []string {
	home := p.home()
	return slices.Concat([]string{"java"}, jvmOptions, []string{"-cp", home + ":" + filepath.Join(home, "*"), p.Class})
}
