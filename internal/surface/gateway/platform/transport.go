package platform

import (
	"bytes"
	"context"
	"mime/multipart"
	"time"
)

// Form encodes an upload, with the file under the name field.
func Form(values map[string]string, field string, file File) (body []byte, contentType string) {
	var out bytes.Buffer // which cannot fail
	form := multipart.NewWriter(&out)
	for name, value := range values {
		if value != "" {
			_ = form.WriteField(name, value)
		}
	}
	part, _ := form.CreateFormFile(field, file.Name)
	_, _ = part.Write(file.Data)
	_ = form.Close()
	return out.Bytes(), form.FormDataContentType()
}

// Pause waits, and says whether ctx is still going.
func Pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err() == nil
}
