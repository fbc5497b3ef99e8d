package config

// Env is a set of environment variables.
type Env map[string]string

// Config is everything that one profile was told. It does not change once loaded.
type Config struct {
	Settings
	Home      Home
	Dotenv    Env // the profile's .env; never exported to a child
	Inherited Env // the environment that the process was started with
}

// Var looks a variable up in .env, then in the inherited environment.
func (c *Config) Var(name string) string {
	if value := c.Dotenv[name]; value != "" {
		return value
	}
	return c.Inherited[name]
}
