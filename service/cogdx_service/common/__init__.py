"""What every other package of the service uses: settings, logs, errors and JSON."""
