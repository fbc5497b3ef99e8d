package shellfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"hermes/internal/host"
)

const (
	block       = 128 << 10
	maxBlocks   = 32       // in one read
	writeChunk  = 1 << 20  // in one request
	printfChunk = 16 << 10 // printf may be a program, with a limit on its arguments
)

// file is read or written from its start, in order.
type file struct {
	files  *FS
	cancel context.CancelCauseFunc
	name   string
	flag   int

	mu       sync.Mutex
	unread   []byte
	fetched  int64 // in blocks
	atEnd    bool
	written  int64
	appends  bool         // the next write belongs at the end
	lastMode *fs.FileMode // a mode that would forbid our writes waits for Close
}

// OpenFile implements host.FS. A file is open for reading or for writing, not both.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (_ host.File, err error) {
	ctx, cancel := context.WithCancelCause(f.ctx)
	opened := &file{files: f.With(ctx), cancel: cancel, name: name, flag: flag}
	switch {
	case flag&os.O_WRONLY != 0:
		err = opened.openToWrite(perm)
	case flag&(os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0:
		err = &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
	default:
		var output []byte
		if output, err = f.ask("open", name, fmt.Sprint(words("peek", name), " ", block)); len(output) > 0 {
			opened.unread, opened.fetched, opened.atEnd = output[1:], 1, len(output[1:]) < block
		}
	}
	if err != nil {
		cancel(nil)
		return nil, err
	}
	return opened, nil
}

func (f *file) openToWrite(perm fs.FileMode) error {
	var mode fs.FileMode
	output, err := f.files.do("open", f.name, func(umask fs.FileMode) string {
		existing := words("regular", f.name) + words(" && true >>", f.name)
		if f.flag&os.O_TRUNC != 0 {
			existing = words("regular", f.name) + words(" && true >", f.name)
		}
		mode = perm &^ umask
		create := words("create", f.name, octal(^(mode|0o200)&fs.ModePerm)) + " && echo new"
		if mode&^0o666 != 0 {
			create += words(" && chmod", octal(mode|0o200), f.name)
		}
		switch {
		case f.flag&os.O_CREATE == 0:
			return existing
		case f.flag&os.O_EXCL != 0:
			return words("absent", f.name) + " && " + create
		}
		return words("if test -e", f.name) + "; then " + existing + "; else " + create + "; fi"
	})
	created := len(output) > 0
	if f.appends = created || f.flag&(os.O_APPEND|os.O_TRUNC) != 0; created && mode&0o200 == 0 {
		f.lastMode = &mode
	}
	return err
}

// usable refuses a file that is closed, or open the other way.
func (f *file) usable(op string, write bool) error {
	err := context.Cause(f.files.ctx)
	if err == nil && write != (f.flag&os.O_WRONLY != 0) {
		err = syscall.EBADF
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: f.name, Err: err}
	}
	return nil
}

func (f *file) Read(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.usable("read", false); err != nil {
		return 0, err
	}
	if len(f.unread) == 0 && !f.atEnd {
		count := min(f.fetched+1, maxBlocks)
		output, err := f.files.ask("read", f.name, fmt.Sprint(words("blocks", f.name), " ", block, f.fetched, count))
		if err != nil {
			return 0, err
		}
		f.unread, f.fetched, f.atEnd = output, f.fetched+count, int64(len(output)) < count*block
	}
	if len(f.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(data, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *file) Write(data []byte) (n int, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.usable("write", true); err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(data, writeChunk) {
		// A program does the writing, since not every shell tells why its own failed.
		writer := words("cat >>", f.name)
		if !f.appends {
			size := f.written | writeChunk
			size &= -size // dd seeks in whole blocks
			writer = fmt.Sprintf("%s ibs=65536 obs=%d seek=%d conv=notrunc", words("dd", "of="+f.name), size, f.written/size)
		}
		if err := f.files.change("write", f.name, printer(chunk)+" | "+writer); err != nil {
			return n, err
		}
		n, f.written = n+len(chunk), f.written+int64(len(chunk))
	}
	return n, nil
}

// printer returns a command that prints data.
func printer(data []byte) string {
	var script strings.Builder
	script.WriteString("{ ")
	for piece := range slices.Chunk(data, printfChunk) {
		script.WriteString("printf '")
		for i, c := range piece {
			if c <= 1 || c == 0x7f || c == '\\' || c == '%' || c == '\'' || c == '-' && i == 0 {
				script.Write([]byte{'\\', '0' + c>>6, '0' + c>>3&7, '0' + c&7})
			} else {
				script.WriteByte(c)
			}
		}
		script.WriteString("' && ")
	}
	return script.String() + "true; }"
}

func (f *file) Stat() (fs.FileInfo, error) { return f.files.Stat(f.name) }

func (f *file) Chmod(mode fs.FileMode) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastMode = nil
	return f.files.change("chmod", f.name, words("chmod", octal(mode), f.name))
}

func (f *file) Chown(uid, gid int) error {
	owner := strings.TrimSuffix(strings.ReplaceAll(fmt.Sprintf("%d:%d", uid, gid), "-1", ""), ":")
	if owner == "" {
		return nil
	}
	return f.files.change("chown", f.name, words("chown", owner, f.name))
}

func (f *file) Truncate(size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.usable("truncate", true); err != nil {
		return err
	}
	f.appends = f.flag&os.O_APPEND != 0 || size == f.written
	return f.files.change("truncate", f.name, fmt.Sprint(words("quietdd if=/dev/null", "of="+f.name), " bs=1 seek=", size))
}

// Sync flushes everything where sync takes no file.
func (f *file) Sync() error { return f.files.change("sync", f.name, words("sync", f.name)) }

// Close also ends a read that is waiting.
func (f *file) Close() (err error) {
	if f.flag&os.O_WRONLY != 0 {
		f.mu.Lock()
		mode := f.lastMode
		f.mu.Unlock()
		if mode != nil {
			err = f.Chmod(*mode)
		}
	}
	f.cancel(fs.ErrClosed)
	return err
}
