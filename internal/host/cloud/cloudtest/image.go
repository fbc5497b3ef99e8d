package cloudtest

import (
	"fmt"
	"os/exec"
	"testing"

	"hermes/internal/realtest"
)

// imageScript copies programs of this machine, with their libraries, into the folder $0.
const imageScript = `set -e; mkdir -p "$0"; cd "$0"; mkdir -p bin etc tmp var/tmp proc sys dev
for name in busybox bash script nohup; do
	program=$(command -v $name); cp "$program" bin/
	for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do cp --parents "$library" .; done
done
for applet in $(busybox --list); do [ -e bin/$applet ] || ln -s busybox bin/$applet; done
echo root:x:0:0::/root:/bin/sh >etc/passwd; echo root:x:0: >etc/group; chmod 755 .`

// Image returns a folder with the files of a small image: busybox, bash and script.
func Image(t *testing.T) string {
	for _, program := range []string{"busybox", "script"} {
		realtest.Program(t, program)
	}
	dir := t.TempDir()
	Must(t, FillImage(dir))
	return dir
}

// FillImage is Image for a benchmark.
func FillImage(dir string) error {
	if output, err := exec.Command("sh", "-c", imageScript, dir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
