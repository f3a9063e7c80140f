library(glmmTMB)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("u99", "u98", "u97", "u96"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("u99", "u98", "u97", "u96", "u95", "u94", "u93", "u92", "u91", "u90"))
d$k <- factor(file[["k"]], levels = c("u99", "u98", "u97", "u96", "u95", "u94"))

fit <- glmmTMB(y ~ f + x + (1 | g) + (1 | k), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -53.00166382, from 30 rows
#   (Intercept): -1.624287, SE 0.7518719
#   fu98: 1.681672, SE 0.8056399
#   fu97: -1.218478, SE 0.8866514
#   fu96: -2.157015, SE 0.8738944
#   x: -1.057729, SE 0.3343967
#   covariance of (Intercept) in g: 0.7746938
#   covariance of (Intercept) in k: 0.6671735
#   residual variance: 1.689508
