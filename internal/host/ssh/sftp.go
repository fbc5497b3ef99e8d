package ssh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/pkg/sftp"

	"hermes/internal/host"
)

// stuckAfter is how long a request that nobody waits for may hold up those behind it.
const stuckAfter = 2 * time.Second

// fileServer is one SFTP session. A nil one stands for a server that offers none.
type fileServer struct {
	*sftp.Client
	session *session
}

// Files implements host.Host.
func (h *Host) Files(ctx context.Context) (host.FS, error) {
	server, err := h.sftp.get(ctx, h.startSFTP)
	if err != nil {
		return nil, err
	}
	if server == nil && h.windows() {
		return nil, fmt.Errorf("%s offers no SFTP, which files on Windows need: add `Subsystem sftp sftp-server.exe` to its sshd_config", h.name)
	} else if server == nil {
		return h.shellFiles.With(ctx), nil
	}
	return &files{host: h, ctx: ctx}, nil
}

func (h *Host) startSFTP() (*fileServer, error) {
	ctx, cancel := h.starting(h.life)
	defer cancel()
	s, err := h.session(ctx)
	if err != nil {
		return nil, err
	}
	client, err := await(ctx, func() (*sftp.Client, error) {
		if err := s.request("subsystem", struct{ Name string }{"sftp"}); err != nil {
			return nil, err
		}
		go lastWords(s.Stderr())
		return sftp.NewClientPipe(s, s, sftp.UseConcurrentWrites(true))
	}, nil)
	if err == nil {
		return &fileServer{client, s}, nil
	}
	s.Close()
	if !answers(s.conn.client) {
		return nil, fmt.Errorf("%s: %w", h.name, errLost)
	}
	return nil, nil //nolint:nilnil // it is switched off, or what ~/.bashrc prints has broken it
}

// endSFTP gives the session up, so that the next request starts another.
func (h *Host) endSFTP(server *fileServer) {
	h.sftp.forgetIf(func(current *fileServer) bool { return current == server })
	server.session.Close()
}

// ask sends requests to one session. That serves one at a time, so it is given up if it
// stays stuck on a request, as on a read of /proc/kmsg.
func ask[T any](ctx context.Context, h *Host, server *fileServer, op, name string, request func() (T, error)) (T, error) {
	result, err := await(ctx, func() (T, error) {
		answered := make(chan struct{})
		defer close(answered)
		defer context.AfterFunc(ctx, func() {
			select {
			case <-answered:
			case <-time.After(stuckAfter):
				h.endSFTP(server)
			}
		})()
		return request()
	}, func(late T) {
		if file, ok := any(late).(openHandle); ok {
			file.Close()
		}
	})
	if err == nil {
		return result, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err = translate(err); errors.Is(err, errLost) {
		h.endSFTP(server)
	}
	return result, &fs.PathError{Op: op, Path: name, Err: err}
}

// translate turns the library's errors into those that a local file would give.
func translate(err error) error {
	status, refused := errors.AsType[*sftp.StatusError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return syscall.ENOENT
	case errors.Is(err, fs.ErrPermission):
		return syscall.EACCES
	case refused && status.FxCode() == sftp.ErrSSHFxBadMessage: // OpenSSH's word for it
		return syscall.EINVAL
	case refused && status.FxCode() == sftp.ErrSSHFxFailure:
		return errFailed
	case refused:
		return err
	}
	return fmt.Errorf("%w, so the outcome is unknown", errLost)
}

var errFailed = errors.New("it failed, and SFTP does not say why; the disk may be full or read-only")
