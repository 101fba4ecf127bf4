// Package config gathers the agent's settings from flags, the environment and a file.
package config
