# Writes the files of test_readers_as_written.py, with classes that only R itself can write.
n <- 12
ids <- sprintf("s%02d", 1:n)
x <- setNames((1:n)^2 / 4, ids)
frame <- data.frame(
  day = as.Date("1970-01-01") + c(NA, 2:n * 10),
  at = as.POSIXct("1970-01-01", tz = "UTC") + 1:n * 43200,
  wait = as.difftime(1:n * 6, units = "hours"),
  y = sin(1:n)
)
frame$scaled <- scale(unname(x), center = 1, scale = 2)
frame$pair <- I(cbind(unname(x), -unname(x)))
state <- rev(factor(ifelse(x > 9, "high", "low")))
distances <- dist(rev(x))
kernel <- outer(rev(x), rev(x))
stack <- array(c(kernel, kernel + 1), c(n, n, 2), list(rev(ids), rev(ids), NULL))
helper <- function(a) a
save(frame, state, distances, stack, helper, file = "workspace.RData")
saveRDS(list(kernel, kernel + 1), "kernels.rds")
