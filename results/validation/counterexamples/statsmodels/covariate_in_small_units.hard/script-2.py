import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data-2.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['x'] = [float(c or 'nan') for c in file['x']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['trt'] = pd.Categorical([c or None for c in file['trt']]).set_categories(['u99', 'u98'])
d['t'] = [float(c or 'nan') for c in file['t']]

model = smf.mixedlm('y ~ 1 + trt + t + trt:t', d, groups='g', re_formula='0 + x')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -186.0547023, from 48 rows
#   (Intercept): 5.253929, SE 4.981302
#   trtu98: -1.74619, SE 7.15907
#   t: -5.858224, SE 1.733376
#   trtu98:t: 6.711144, SE 2.6428
#   covariance of x in g: 136.7417
#   residual variance: 81.30765
