"""The time and the memory that a fit takes."""
