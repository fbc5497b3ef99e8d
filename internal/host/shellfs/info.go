package shellfs

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"hermes/internal/host"
)

type info struct {
	name          string
	mode          fs.FileMode
	size, changed int64
	inode         host.Inode
}

// parseInfo reads what describe or inode printed.
func parseInfo(name, text string) (*info, error) {
	i := &info{name: path.Base(name)}
	var mode uint32
	var links int
	line, marks, _ := strings.Cut(text, "\n")
	if _, err := fmt.Sscanf(line, "%x %d %d %d %d %d", &mode, &i.size, &i.changed, &i.inode.UID, &i.inode.GID, &links); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: cause([]byte(text))}
	}
	i.inode.Irreplaceable = links > 1 || marks != ""
	i.mode = fs.FileMode(mode)&fs.ModePerm | typeOf("?pc?d?b?f?L?S???"[mode>>12&15])
	for bit, flag := range specialBits() {
		if mode&(0o1000<<bit) != 0 {
			i.mode |= flag
		}
	}
	return i, nil
}

// specialBits are the modes that Unix numbers 01000, 02000 and 04000.
func specialBits() [3]fs.FileMode { return [3]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} }

func octal(mode fs.FileMode) string {
	bits := uint32(mode.Perm())
	for bit, flag := range specialBits() {
		if mode&flag != 0 {
			bits |= 0o1000 << bit
		}
	}
	return fmt.Sprintf("%04o", bits)
}

// typeOf takes the letter that test(1) has for a type.
func typeOf(letter byte) fs.FileMode {
	switch letter {
	case 'f':
		return 0
	case 'd':
		return fs.ModeDir
	case 'L':
		return fs.ModeSymlink
	case 'p':
		return fs.ModeNamedPipe
	case 'S':
		return fs.ModeSocket
	case 'c':
		return fs.ModeDevice | fs.ModeCharDevice
	case 'b':
		return fs.ModeDevice
	}
	return fs.ModeIrregular
}

func (i *info) Name() string       { return i.name }
func (i *info) Size() int64        { return i.size }
func (i *info) Mode() fs.FileMode  { return i.mode }
func (i *info) ModTime() time.Time { return time.Unix(i.changed, 0) }
func (i *info) IsDir() bool        { return i.mode.IsDir() }
func (i *info) Sys() any           { return nil }

type entry struct {
	files     *FS
	dir, name string
	letter    byte
}

func (e entry) Name() string               { return e.name }
func (e entry) IsDir() bool                { return e.Type().IsDir() }
func (e entry) Type() fs.FileMode          { return typeOf(e.letter) }
func (e entry) Info() (fs.FileInfo, error) { return e.files.stat("describe", e.dir+e.name) }
