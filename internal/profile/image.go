package profile

import (
	"context"
	"fmt"

	"hermes/internal/host"
	"hermes/internal/turn"
)

const maxImageBytes = 20 << 20

// Image reads a picture that an admin names, to go with a message. Like every path that the agent is
// given, it is one on the profile's host; the path limits are for tools, and do not apply.
func (c *Chat) Image(ctx context.Context, name string) (turn.Image, error) {
	h, dir := c.profile.backends[""].Host, c.opening.Dir
	facts, err := h.Facts(ctx)
	if err != nil {
		return turn.Image{}, err
	}
	files, err := h.Files(ctx)
	if err != nil {
		return turn.Image{}, err
	}
	if _, remote := h.(host.Remote); remote {
		dir = host.Abs(facts, facts.Home, c.current().Start.Dir)
	}
	data, err := host.ReadFile(files, host.Join(facts, dir, name), maxImageBytes)
	if err != nil {
		return turn.Image{}, fmt.Errorf("the picture %s on host %s: %w", name, h.Name(), err)
	}
	image, isImage := turn.ImageOf(data)
	if !isImage {
		return turn.Image{}, fmt.Errorf("%s is not a PNG, JPEG, GIF or WebP picture", name)
	}
	return image, nil
}
