package feishu

import (
	"bytes"
	"testing"
)

func FuzzAFrameSurvivesEncoding(f *testing.F) {
	f.Add(Frame{Payload: []byte("{}")}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := DecodeFrame(data)
		if err != nil {
			return
		}
		if again, err := DecodeFrame(frame.Encode()); err != nil || !bytes.Equal(again.Encode(), frame.Encode()) {
			t.Fatalf("%+v became %+v: %v", frame, again, err)
		}
	})
}
