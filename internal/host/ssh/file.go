package ssh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/pkg/sftp"

	"hermes/internal/host"
)

const (
	packetSize   = 32 << 10
	maxReadAhead = 1 << 20
)

// file is an open file. Only Close may be called while another call is under way.
type file struct {
	host   *Host
	server *fileServer
	handle *sftp.File
	writes bool
	ctx    context.Context
	end    context.CancelCauseFunc

	size   int64 // before it was opened
	offset int64
	ahead  []byte // what was read past offset
	ended  bool   // the file ends where ahead does
}

func (f *files) OpenFile(name string, flag int, perm fs.FileMode) (host.File, error) {
	info, err := f.seen().followed[name], error(nil)
	if info == nil {
		info, err = f.Stat(name)
	}
	opened := &file{host: f.host, writes: flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0}
	creates := errors.Is(err, fs.ErrNotExist) && flag&os.O_CREATE != 0
	switch {
	case creates:
	case err != nil:
		return nil, err
	case flag&os.O_EXCL != 0:
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EEXIST}
	case !info.Mode().IsRegular(): // the server would wait for the other end of a FIFO
		return nil, host.CheckRegular(name, info)
	case flag&os.O_TRUNC == 0:
		opened.size = info.Size()
	}
	send := look[openHandle]
	if opened.writes {
		send = once[openHandle]
		defer f.host.changes.Add(1)
	}
	got, err := send(f, "open", name, func(server *fileServer) (openHandle, error) {
		handle, err := server.OpenFile(name, flag)
		return openHandle{handle, server}, err
	})
	if err != nil {
		return nil, err
	}
	opened.handle, opened.server = got.File, got.server
	opened.ctx, opened.end = context.WithCancelCause(f.ctx)
	if flag&os.O_APPEND != 0 {
		opened.offset = opened.size
	}
	if creates && perm&0o666 != 0o666 { // the library cannot pass a mode, so narrow it while the file is empty
		if info, err = opened.Stat(); err == nil {
			err = opened.Chmod(info.Mode() & perm)
		}
		if err != nil {
			opened.Close()
			return nil, err
		}
	}
	return opened, nil
}

type openHandle struct {
	*sftp.File
	server *fileServer
}

func (f *file) Read(data []byte) (int, error) {
	if len(f.ahead) == 0 && !f.ended {
		var err error
		if f.ahead, err = f.readAhead(); err != nil {
			return 0, err
		}
	}
	if len(f.ahead) == 0 {
		return 0, io.EOF
	}
	n := copy(data, f.ahead)
	f.ahead, f.offset = f.ahead[n:], f.offset+int64(n)
	return n, nil
}

// readAhead asks for more than a packet, so that the library sends the requests together and
// the end of the file arrives with its content. It then takes a short answer for the end,
// which is wrong for the files of /proc. Those report no size, and are read packet by packet.
func (f *file) readAhead() ([]byte, error) {
	offset, want := f.offset, int64(packetSize)
	if f.size > 0 {
		want += max(1, min(f.size-offset, maxReadAhead, offset*4+2*packetSize))
	}
	data, err := ask(f.ctx, f.host, f.server, "read", f.handle.Name(), func() ([]byte, error) {
		data := make([]byte, want)
		n, err := f.handle.ReadAt(data, offset)
		if err == io.EOF { //nolint:errorlint // a wrapped one is a failure to send, not the end of the file
			err = nil
		}
		return data[:n], err
	})
	got := int64(len(data))
	f.ended = err == nil && (got == 0 || got < want && offset+got >= f.size)
	return data, err
}

func (f *file) change(op string, request func() error) error {
	defer f.host.changes.Add(1)
	f.ahead, f.ended = nil, false
	_, err := ask(f.ctx, f.host, f.server, op, f.handle.Name(), func() (struct{}, error) { return struct{}{}, request() })
	return err
}

func (f *file) Write(data []byte) (int, error) {
	n, err := f.WriteAt(data, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	own := bytes.Clone(data) // the request may outlast this call
	if err := f.change("write", func() error { _, err := f.handle.WriteAt(own, offset); return err }); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *file) Stat() (fs.FileInfo, error) {
	return ask(f.ctx, f.host, f.server, "stat", f.handle.Name(), f.handle.Stat)
}

func (f *file) Chmod(mode fs.FileMode) error {
	return f.change("chmod", func() error { return f.handle.Chmod(mode) })
}

func (f *file) Chown(uid, gid int) error {
	return f.change("chown", func() error { return f.handle.Chown(uid, gid) })
}

func (f *file) Truncate(size int64) error {
	return f.change("truncate", func() error { return f.handle.Truncate(size) })
}

func (f *file) Sync() error {
	if _, offered := f.server.HasExtension("fsync@openssh.com"); !offered {
		return nil
	}
	return f.change("sync", f.handle.Sync)
}

// Close waits for the server only if it could still report a failed write.
func (f *file) Close() error {
	defer f.end(fs.ErrClosed)
	if f.writes && f.ctx.Err() == nil {
		return f.change("close", f.handle.Close)
	}
	go f.handle.Close()
	return nil
}
