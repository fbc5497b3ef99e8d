package atomicfile_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"hermes/internal/atomicfile"
)

func wantOnly(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(data) != content || len(entries) != 1 {
		t.Fatalf("read %q (%v) among %v; want %q alone", data, err, entries, content)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != mode {
		t.Errorf("the mode is %o, want %o", info.Mode().Perm(), mode)
	}
}

func TestOnlyWriteExactChangesAMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := cmp.Or(atomicfile.WriteExact(path, []byte("one"), 0o666), atomicfile.Write(path, []byte("two"), 0o600)); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "two", 0o666)
	if err := atomicfile.WriteExact(path, []byte("three"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "three", 0o600)
}

func TestAnAbandonedFileChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := atomicfile.Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := atomicfile.Create(path, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.WriteString("half"); cmp.Or(err, file.Cleanup()) != nil {
		t.Fatal("it could not be written and dropped")
	}
	wantOnly(t, path, "old", 0o600)
}

func TestWriteInStaysInItsRoot(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if atomicfile.WriteIn(root, "../outside", nil, 0o600) == nil {
		t.Error("it wrote above the root")
	}
	if err := atomicfile.WriteIn(root, "file", []byte("in"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, filepath.Join(root.Name(), "file"), "in", 0o600)
}
