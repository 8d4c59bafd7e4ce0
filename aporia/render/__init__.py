"""A report as text, HTML, SARIF or JUnit. Decides nothing."""
