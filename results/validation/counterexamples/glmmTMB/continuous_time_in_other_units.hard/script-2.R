library(glmmTMB)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "A"))
d$x <- as.numeric(file[["x"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "A", "a ", "NA", "\U000000e9", "e\U00000301"))

d$visit. <- numFactor(d$t)
fit <- glmmTMB(y ~ trt + x + ou(0 + visit. | g), data = d, dispformula = ~ 0, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -202.7561138, from 61 rows
#   (Intercept): 6.378909, SE 2.206962
#   trtA: 27.38959, SE 3.010291
#   x: 13.05458, SE 0.9464162
#   residual variance: 66.03341
#   residual correlation: 0.467484
