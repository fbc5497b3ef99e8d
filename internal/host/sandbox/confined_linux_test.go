package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"testing"

	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/realtest"
)

// outrun is a remote host on which each symlink appears just after its path was resolved.
type outrun struct {
	host.Host
	host.Remote
}

type linkless struct{ host.FS }

func (linkless) Trace(name string) (string, []string, error) { return name, nil, nil }

func (o outrun) Files(ctx context.Context) (host.FS, error) {
	files, err := o.Host.Files(ctx)
	return linkless{files}, err
}

func TestARemoteLinkThatAppearsLateLeadsNowhere(t *testing.T) {
	if _, err := landlockABI(0); err != nil {
		realtest.Missing(t, err.Error())
	}
	work, outside := t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(outside+"/file", []byte("outside"), 0o600), os.WriteFile(work+"/file", []byte("inside"), 0o600),
		os.Symlink(outside, work+"/link")); err != nil {
		t.Fatal(err)
	}
	scope := Scope{Allowed: []Entry{{Path: work, Setting: "agent.workdir"}}}
	for most, enforced := range map[int]bool{0: true, abiTruncate - 1: false} {
		h := Wrap(outrun{Host: local.New([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()})},
			Limits{Terminal: scope, File: scope, Private: t.TempDir(), MaxABI: most}, Self)
		t.Cleanup(func() { h.Close() })
		files, err := h.Files(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if data, err := host.ReadFile(files, work+"/file", 100); string(data) != "inside" {
			t.Errorf("the allowed file gave %q, %v", data, err)
		}
		if !enforced {
			continue
		}
		_, readErr := host.ReadFile(files, work+"/link/file", 100)
		_, createErr := files.OpenFile(work+"/link/new", os.O_WRONLY|os.O_CREATE, 0o600)
		for i, err := range []error{readErr, createErr, files.MkdirAll(work+"/link/dir", 0o700), files.Remove(work + "/link/file"),
			files.Rename(work+"/file", work+"/link/file")} {
			if !errors.Is(err, fs.ErrPermission) {
				t.Errorf("operation %d gave %v", i, err)
			}
		}
	}
}
