"""What comes in and goes out: response files, stated parameters, model documents and exports."""
