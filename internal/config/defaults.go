package config

// Defaults returns the built-in settings, with no file and no variable over them.
func Defaults() (Config, error) {
	layers := &Layers{}
	for _, k := range rootKey().leaves() {
		if err := layers.addDefault(k); err != nil {
			return Config{}, err
		}
	}
	result, err := layers.Resolve(false)
	return result.Config, err
}
