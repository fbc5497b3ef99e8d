package feishu

import (
	"encoding/binary"
	"errors"
	"iter"
)

// Frame is one message of the long connection, in protobuf on the wire.
type Frame struct {
	Seq, Log, Service uint64
	Method            uint64
	Headers           []Header
	Payload           []byte
	rest              []byte // the other fields, which an answer repeats
}

// Header is a key and a value.
type Header struct{ Key, Value string }

// The methods of a frame.
const (
	Control = 0
	Data    = 1
)

const (
	fieldHeader, fieldPayload = 5, 8
	wireVarint, wireBytes     = 0, 2
)

// Header returns the value of a key.
func (f Frame) Header(key string) string {
	for _, header := range f.Headers {
		if header.Key == key {
			return header.Value
		}
	}
	return ""
}

func appendBytes(out []byte, number byte, value []byte) []byte {
	return append(binary.AppendUvarint(append(out, number<<3|wireBytes), uint64(len(value))), value...)
}

// Encode writes the first four fields even when they are zero, as they are required.
func (f Frame) Encode() (out []byte) {
	for i, value := range []uint64{f.Seq, f.Log, f.Service, f.Method} {
		out = binary.AppendUvarint(append(out, byte(i+1)<<3|wireVarint), value)
	}
	for _, header := range f.Headers {
		out = appendBytes(out, fieldHeader, appendBytes(appendBytes(nil, 1, []byte(header.Key)), 2, []byte(header.Value)))
	}
	return append(appendBytes(out, fieldPayload, f.Payload), f.rest...)
}

type field struct {
	number, value uint64
	data, raw     []byte
}

// fields stops at what it cannot read, and sets broken.
func fields(data []byte, broken *bool) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(data) > 0 {
			tag, start := binary.Uvarint(data)
			value, size := binary.Uvarint(data[max(start, 0):])
			f, end := field{number: tag >> 3, value: value}, start+size
			switch wire := tag & 7; {
			case start > 0 && size > 0 && wire == wireVarint:
			case start > 0 && size > 0 && wire == wireBytes && value <= uint64(len(data)-end):
				f.data = data[end : end+int(value)]
				end += int(value)
			default:
				*broken = true
				return
			}
			if f.raw, data = data[:end], data[end:]; !yield(f) {
				return
			}
		}
	}
}

// DecodeFrame reads a frame, which then shares data.
func DecodeFrame(data []byte) (frame Frame, err error) {
	broken := false
	for f := range fields(data, &broken) {
		switch f.number {
		case 1, 2, 3, 4:
			*[]*uint64{&frame.Seq, &frame.Log, &frame.Service, &frame.Method}[f.number-1] = f.value
		case fieldHeader:
			var header Header
			for part := range fields(f.data, &broken) {
				switch part.number {
				case 1:
					header.Key = string(part.data)
				case 2:
					header.Value = string(part.data)
				}
			}
			frame.Headers = append(frame.Headers, header)
		case fieldPayload:
			frame.Payload = f.data
		default:
			frame.rest = append(frame.rest, f.raw...)
		}
	}
	if broken {
		return frame, errors.New("a frame from Feishu is not protobuf")
	}
	return frame, nil
}
